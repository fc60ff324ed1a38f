# metahash_plus beside its closest rivals on other data and features, all with their defaults.
common:
  - protocol=extra_meta
  - imbalance=1,100
  - seed=0,1,2
  - method=fssh,sdh,latent,csq,greedyhash,orthohash,metahash_plus
grids:
  - [dataset=mnist]
  - [dataset=cifar10, "features=gist,resnet34"]
  - [dataset=cifar100, features=resnet34]
  - [dataset=cifar100_coarse]
  - [dataset=mnist, "method=csq,greedyhash", weighting=inverse_frequency]
  - [dataset=cifar10, "features=gist,resnet34", "method=csq,greedyhash", weighting=inverse_frequency]
  - [dataset=cifar100, features=resnet34, "method=csq,greedyhash", weighting=inverse_frequency]
  - [dataset=cifar100_coarse, "method=csq,greedyhash", weighting=inverse_frequency]
