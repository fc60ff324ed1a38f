# @package _global_
# A Slurm job array, through submitit.
defaults:
  - override /hydra/launcher: submitit_slurm

jobs: 64

hydra:
  launcher:
    cpus_per_task: ${threads}
    mem_gb: 8
    timeout_min: 720
    max_num_timeout: 3
