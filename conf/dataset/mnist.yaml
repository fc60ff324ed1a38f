# @package _global_
# 5,000 handwritten digits that need no download; 100 of each are the queries.
dataset:
  source: mnist
default_features: pixels
