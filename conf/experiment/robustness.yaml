# metahash_plus beside class-balanced rivals on other features, untuned, with and without unit length.
common:
  - imbalance=1,100
  - method.unit_length=false,true
  - seed=0,1,2
grids:
  - [dataset=mnist, &own "method=metahash_plus,sdh,classifier"]
  - [dataset=mnist, &rivals "method=csq,greedyhash,latent,orthohash,shc", weighting=inverse_frequency]
  - [dataset=mnist, method=float, method.unit_length=false]
  - [dataset=cifar10, features=gist, *own]
  - [dataset=cifar10, features=gist, *rivals, weighting=inverse_frequency]
  - [dataset=cifar10, features=gist, method=float, method.unit_length=false]
  - [dataset=cifar10, features=resnet18, features.size=64, *own]
  - [dataset=cifar10, features=resnet18, features.size=64, *rivals, weighting=inverse_frequency]
  - [dataset=cifar10, features=resnet18, features.size=64, method=float, method.unit_length=false]
  - [dataset=cifar100, features=resnet34, features.size=128, *own]
  - [dataset=cifar100, features=resnet34, features.size=128, *rivals, weighting=inverse_frequency]
  - [dataset=cifar100, features=resnet34, features.size=128, method=float, method.unit_length=false]
  # The strongest rivals with smaller inputs, which tuning often prefers
  - [dataset=cifar10, features=resnet18, features.size=64, &two "method=greedyhash,shc", weighting=inverse_frequency, method.unit_length=true, method.input_scale=0.3]
  - [dataset=cifar100, features=resnet34, features.size=128, *two, weighting=inverse_frequency, method.unit_length=true, method.input_scale=0.3]
