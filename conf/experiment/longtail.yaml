# The strongest rows of `imbalance` at its steepest ratio, with enough seeds to tell them apart.
common:
  - dataset=cifar10,cifar100
  - imbalance=200
  - method.unit_length=true
  - seed=range(10)
grids:
  - ["method=metahash_plus,metahash,classifier"]
  - ["method=greedyhash,latent,shc", weighting=inverse_frequency]
  - ["method=greedyhash,shc", weighting=balanced_sampling]
  - [method=float, method.unit_length=false]
tune:
  - seed=0
trials: 8
