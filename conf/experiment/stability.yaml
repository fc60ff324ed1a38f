# metahash beside latent, the same model without weights, on validation queries; and its own ablation.
common:
  - protocol.validation=true
  - method=latent,metahash
  - imbalance=1,100
  - seed=0,1,2
grids:
  - ["dataset=mnist,cifar10,cifar100"]
  - [dataset=caltech101]
  - [dataset=cifar10, "imbalance=1,10", noise=0.4]
  - [dataset=cifar10, imbalance=10, noise=0.4, protocol.noise_kind=flip, method=csq, "weighting=none,meta"]
  - [dataset=cifar100, method=csq, "weighting=none,meta", seed=0]
  # Shorter and longer trainings
  - ["dataset=mnist,cifar10,cifar100", "method.steps=200,4000", seed=0]
  - [dataset=caltech101, "method.steps=200,4000", seed=0]
  - [dataset=cifar10, imbalance=10, noise=0.4, "method.steps=200,4000", seed=0]
  # Caltech-101 balanced, with 20 images of each class
  - [dataset=caltech101, imbalance=1, protocol.train_count=2020]
  - [dataset=caltech101, imbalance=1, protocol.train_count=2020, "method.steps=200,4000", seed=0]
  # The meta rows kept out of training
  - [dataset=cifar100, method=metahash, method.hold_out_meta=true]
  - [dataset=cifar10, imbalance=10, noise=0.4, method=metahash, method.hold_out_meta=true]
