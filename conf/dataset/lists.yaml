# @package _global_
# A folder with train.txt, database.txt and test.txt: a path and 0/1 labels on each line.
dataset:
  source: lists
  path: ???
  name: null  # shown in results; null takes it from the path
  images: null  # the folder where the listed paths start; null is the lists' own
