# @package _global_
# The 13,000 labelled images of STL-10: 96 px, 10 classes.
dataset:
  source: stl10
  path: null  # a local copy; null downloads it
