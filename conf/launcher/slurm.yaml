# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

progress: false
hydra:
  launcher:
    timeout_min: 120
    cpus_per_task: 4
    mem_gb: 16
    gpus_per_node: 1
    array_parallelism: 16
