# metahash_plus beside class-balanced rivals on other features, all with their defaults.
common:
  - imbalance=1,100
  - method.unit_length=true
  - seed=0,1,2
grids:
  - [dataset=mnist, "method=metahash_plus,sdh,classifier"]
  - [dataset=cifar10, "features=gist,resnet34", "method=metahash_plus,sdh,classifier"]
  - [dataset=cifar100, features=resnet34, "method=metahash_plus,sdh,classifier"]
  - [dataset=mnist, "method=csq,greedyhash,latent,orthohash,shc", weighting=inverse_frequency]
  - [dataset=cifar10, "features=gist,resnet34", "method=csq,greedyhash,latent,orthohash,shc", weighting=inverse_frequency]
  - [dataset=cifar100, features=resnet34, "method=csq,greedyhash,latent,orthohash,shc", weighting=inverse_frequency]
  - [dataset=mnist, method=float, method.unit_length=false]
  - [dataset=cifar10, "features=gist,resnet34", method=float, method.unit_length=false]
  - [dataset=cifar100, features=resnet34, method=float, method.unit_length=false]
