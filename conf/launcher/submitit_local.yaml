# @package _global_
# submitit without Slurm, to try a cluster set-up on one machine.
defaults:
  - override /hydra/launcher: submitit_local

jobs: ${workers}  # they all start at once

hydra:
  launcher:
    timeout_min: 720
