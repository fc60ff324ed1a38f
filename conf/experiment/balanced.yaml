# Han et al.'s Table 1: balanced data at 16 to 64 bits, with a larger head trained longer.
common:
  - dataset=cifar10,cifar100
  - features=dinov2_224
  - method=fssh,adsh,csq,latent,metahash,metahash_plus
  - method.hidden=1024
  - method.steps=3000
  - method.batch_size=256
  - bits=16,32,48,64
  - seed=0,1,2
tune:
  - bits=32
  - seed=0
trials: 4
