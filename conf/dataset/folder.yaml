# @package _global_
# A folder for each class, with or without train/ and test/ above them.
dataset:
  source: folder
  path: ???
  name: null  # shown in results; null takes it from the path
