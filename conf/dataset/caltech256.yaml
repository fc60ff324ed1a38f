# @package _global_
# 30,607 photographs in 256 classes and clutter, with no test split.
dataset:
  source: caltech256
  path: null  # a local copy; null downloads it
