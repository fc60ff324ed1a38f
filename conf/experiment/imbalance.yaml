# Every supervised method, class-balanced and tuned, and the references, at true ratios.
common:
  - dataset=cifar10,cifar100
  - imbalance=10,50,200
  - method.unit_length=true
  - seed=0,1,2
grids:
  - ["method=metahash_plus,metahash,latent,csq,fssh,sdh,classifier,itq,pq"]
  - - method=achnet,adsh,crh,crovca,csq,dpn,dpsh,dtsh,greedyhash,hashnet,hyp2,latent,lthnet,mdsh,orthohash,shc
    - weighting=inverse_frequency
  - ["method=csq,greedyhash,orthohash,shc", weighting=balanced_sampling]
  - ["method=greedyhash,latent,orthohash", method.logit_adjust=1]
  - [method=latent, "weighting=effective_number,focal,class_aware_meta"]
  - [method=float, method.unit_length=false]
tune:
  - imbalance=200
  - seed=0
trials: 4
