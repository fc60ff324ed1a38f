# @package _global_
# 5,000 handwritten digits that need no download; 100 of each are the queries.
defaults:
  - override /features: pixels

dataset:
  source: mnist
