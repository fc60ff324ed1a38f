# @package _global_
# A Ray cluster: the one at RAY_ADDRESS, or else a new local one.
defaults:
  - override /hydra/launcher: ray

jobs: 64

hydra:
  launcher:
    ray:
      init:
        address: ${oc.env:RAY_ADDRESS,local}
        logging_level: ERROR
        object_store_memory: null
      remote:
        num_cpus: ${threads}
        max_retries: 0
