# The settings and their defaults come from metahash_bench/spec.py. `run --cfg job` prints them.
defaults:
  - schema
  - _self_
  - features: auto  # a data set may name other features as its default
  - protocol: default
  - dataset: mnist
  - method: metahash
  - launcher: null  # joblib, or this process for a single run
