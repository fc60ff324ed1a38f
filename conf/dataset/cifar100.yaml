# @package _global_
# 60,000 images of 32 px in 100 classes.
dataset:
  source: cifar100
  path: null  # a local copy; null downloads it
