# Whether learned weights earn their cost when training labels are wrong.
common:
  - protocol=extra_meta
  - dataset=cifar10
  - protocol.noise_kind=uniform,flip
  - noise=0,0.2,0.4
  - imbalance=1,10
  - seed=0,1,2
grids:
  - - method=latent,metahash,metahash_plus
  - - method=latent
    - weighting=focal,class_aware_meta
  - - method=csq
    - weighting=none,meta
