# Corel-5K and Caltech-101 as they are, and checks on data that had no part in the design of metahash_plus.
common:
  - method.unit_length=true
  - seed=0,1,2
grids:
  - [dataset=corel5k, "method=metahash_plus,crh,dpsh,dtsh,hashnet,hyp2,shc,classifier"]
  - [dataset=corel5k, "method=dtsh,hashnet", weighting=inverse_frequency]
  - ["dataset=corel5k,caltech101", method=pq]
  - ["dataset=corel5k,caltech101", method=float, method.unit_length=false]
  - [dataset=caltech101, "method=metahash_plus,classifier"]
  - [dataset=caltech101, "method=csq,greedyhash,orthohash,shc", weighting=inverse_frequency]
  - [dataset=cifar100_coarse, imbalance=100, "method=metahash_plus,classifier", "noise=0,0.4"]
  - [dataset=cifar100_coarse, imbalance=100, "method=greedyhash,shc", weighting=inverse_frequency, "noise=0,0.4"]
  - [dataset=caltech101, noise=0.4, protocol.meta_per_class=0, "method=metahash_plus,shc,classifier"]
  - [dataset=caltech101, noise=0.4, protocol.meta_per_class=0, method=shc, weighting=inverse_frequency]
  - [dataset=caltech101, protocol=unseen, protocol.unlabelled=true, "method=metahash_plus,itq,pq"]
  - [dataset=caltech101, protocol=unseen, protocol.unlabelled=true, method=shc, weighting=inverse_frequency]
  - [dataset=cifar100_coarse, imbalance=100, protocol=unseen, protocol.unlabelled=true, "method=metahash_plus,itq,pq"]
  - [dataset=cifar100_coarse, imbalance=100, protocol=unseen, protocol.unlabelled=true, method=shc, weighting=inverse_frequency]
