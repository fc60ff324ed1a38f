# LTHNet's setting: CIFAR-100 with a Zipf tail and no meta images, on ResNet-34 features.
common:
  - dataset=cifar100
  - features=resnet34
  - protocol=zipf
  - imbalance=50,100
  - bits=32,64,96
  - seed=0,1,2
grids:
  - ["method=itq,fssh,sdh,hashnet,csq,lthnet,achnet,metahash,metahash_plus,classifier,float"]
  - ["method=csq,shc", weighting=balanced_sampling]
  - [method=shc, weighting=inverse_frequency]
tune:
  - imbalance=100
  - bits=64
  - seed=0
trials: 8
