# metahash_plus with one part taken out, or with meta-learning put in.
common:
  - protocol=extra_meta
  - dataset=cifar10,cifar100,mnist
  - method=metahash_plus
  - imbalance=200
  - seed=0,1,2
grids:
  - []
  - [method.borrow=0]
  - [method.jitter=0]
  - [method.semantic=false]
  - [method.metric=false]
  - [method.warm_start=false]
  - [method.tail_margin=0]
  - [weighting=none]
  - [weighting=class_aware_meta]
  - [method.meta_synthesis=true, method.meta_lr=0.02]
