# @package _global_
# All cores of this machine. The default.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: ${workers}
    batch_size: 1
