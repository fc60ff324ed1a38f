# Every supervised method and the weighting controls on long-tailed CIFAR-10 and CIFAR-100.
common:
  - protocol=extra_meta
  - dataset=cifar10,cifar100
  - bits=32
  - imbalance=10,20,50,100,200
  - seed=0,1,2
grids:
  - - method=fssh,sdh,latent,csq,adsh,dpsh,hashnet,greedyhash,orthohash,lthnet,metahash,metahash_plus
  - - method=latent
    - weighting=inverse_frequency,effective_number,balanced_sampling,focal,class_aware_meta
  - - method=csq,greedyhash,orthohash
    - weighting=inverse_frequency,balanced_sampling
  - - method=csq
    - weighting=meta
  - - method=latent,greedyhash,orthohash
    - method.logit_adjust=1
tune:
  - imbalance=100
  - seed=0
trials: 8
