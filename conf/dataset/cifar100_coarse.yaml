# @package _global_
# CIFAR-100 labelled with its 20 superclasses.
dataset:
  source: cifar100_coarse
  path: null  # a local copy; null downloads it
