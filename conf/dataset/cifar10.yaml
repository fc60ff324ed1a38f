# @package _global_
# 60,000 images of 32 px in 10 classes.
dataset:
  source: cifar10
  path: null  # a local copy; null downloads it
