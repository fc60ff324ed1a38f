# Every supervised method, class-balanced and tuned, at a true ratio of 200.
common:
  - dataset=cifar10,cifar100
  - imbalance=200
  - method.unit_length=true
  - seed=0,1,2
grids:
  - ["method=metahash_plus,metahash,latent,csq,fssh,sdh,classifier"]
  - - method=achnet,adsh,crh,crovca,csq,dpn,dpsh,dtsh,greedyhash,hashnet,hyp2,latent,lthnet,mdsh,orthohash,shc
    - weighting=inverse_frequency
  - ["method=csq,greedyhash,orthohash,shc", weighting=balanced_sampling]
  - ["method=greedyhash,latent,orthohash", method.logit_adjust=1]
  - [method=latent, "weighting=effective_number,focal,class_aware_meta"]
  - ["method=float,pq,itq", method.unit_length=false]
tune:
  - seed=0
trials: 4
