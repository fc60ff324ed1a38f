# Han et al.'s Table 1: balanced data at its shortest and longest codes, with a larger head trained longer.
common:
  - method.hidden=1024
  - method.steps=3000
  - method.batch_size=256
  - bits=16,64
  - seed=0,1,2
grids:
  - ["dataset=cifar10,cifar100", "method=fssh,adsh,csq,latent,shc,metahash,metahash_plus,classifier,float"]
  # MetaHash's tuned settings without its weights
  - [dataset=cifar100, method=latent, method.unit_length=true, method.lr=0.01, method.dropout=0, method.input_scale=0.3]
tune:
  - bits=32
  - seed=0
trials: 4
