# The Hydra multirun that carries a sweep: each job is a share of the runs that are still to do.
defaults:
  - _self_
  - launcher: joblib
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

job: 0
workers: ???  # by default, cores over threads
threads: ???
jobs: null  # by default, eight for each worker

hydra:
  output_subdir: null
  sweep:
    dir: ${oc.env:METAHASH_SWEEP_FOLDER}
    subdir: .
