# metahash_plus with one part taken out, where that part has work to do.
common:
  - dataset=cifar10,cifar100,mnist
  - method=metahash_plus
  - imbalance=200
  - seed=0,1,2
grids:
  - []
  - [method.borrow=0]
  - [method.semantic=false]
  - [method.metric=false]
  - [method.warm_start=false]
  - [method.tail_margin=0]
  - [weighting=class_aware_meta, dataset=cifar100]
  - [dataset=cifar10, features=gist, imbalance=1, "method.metric=true,false"]
  - [dataset=cifar100, imbalance=100, noise=0.4, "method.doubt=true,false"]
  - [dataset=cifar100, imbalance=100, noise=0.4, weighting=meta]
  - [dataset=cifar100, imbalance=100, protocol=unseen, bits=128, "method.spare_bits=null,0"]
  - [dataset=cifar100, imbalance=100, protocol=unseen, protocol.unlabelled=true, "method.discover=true,false"]
  - [dataset=cifar100, imbalance=100, protocol=unseen, protocol.unlabelled=true, method.teach=false]
