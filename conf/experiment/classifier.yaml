# `classifier` under Sablayrolles et al.'s protocol: CIFAR-10 GIST, with true labels for the labelled database rows.
common:
  - dataset=cifar10
  - features=gist
  - protocol=cifar5k
  - method=classifier
  - method.kernelised=true
  - method.learned_database=true
  - method.planes=random
  - method.code=id,hash
  - seed=0,1,2
grids:
  - [protocol.train_count=1000, method.anchors=300, bits=48]
  - [protocol.train_count=5000, bits=64]
  - [protocol.train_count=59000, method.code=id, bits=64]
tune:
  - seed=0
