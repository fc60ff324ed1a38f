# Han et al.'s long-tailed setting: MetaHash, their three rivals, and the controls that they lack.
common:
  - protocol=extra_meta
  - dataset=cifar10,cifar100
  - imbalance=10,50,200
  - seed=0,1,2
grids:
  - ["method=metahash,latent,csq,adsh,fssh,metahash_plus,classifier,float"]
  - ["method=csq,latent", weighting=inverse_frequency]
tune:
  - imbalance=200
  - seed=0
trials: 4
