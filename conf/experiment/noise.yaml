# 40% wrong labels under a long tail, with 10 trusted rows of each class and with none.
common:
  - dataset=cifar10,cifar100
  - protocol.noise_kind=uniform,flip
  - protocol.meta_per_class=10,0
  - noise=0.4
  - imbalance=10,100
  - method.unit_length=true
  - seed=0,1,2
grids:
  - ["method=metahash_plus,metahash,classifier"]
  - [method=shc, "weighting=none,inverse_frequency,meta"]
  - [method=metahash_plus, protocol.noise_kind=removed]
  # What doubting costs clean labels
  - [method=metahash_plus, "method.doubt=true,false", noise=0, protocol.noise_kind=uniform, protocol.meta_per_class=10]
