defaults:
  - _self_
  - data: simulated
  - model: gbvs
  - fit: exact
  - experiment: evaluate
  - launcher: null
  - override hydra/help: saliency_torch
  - override hydra/job_logging: stdout

out: ???  # The folder for results. Left out, it is a new one under outputs/ or multirun/.
device: auto  # auto, cpu, cuda or cuda:N
seed: 0
cache: ${oc.env:SALIENCY_TORCH_CACHE,auto}  # A folder for features; auto is the user's cache folder, null none.
cache_gb: 20  # After a run, the features used longest ago are deleted down to this size.
progress: true

hydra:
  output_subdir: null  # saliency-run.json holds the settings.
  job_logging:
    root:
      level: WARNING
  job:
    name: saliency-torch
  run:
    dir: ${oc.select:out,outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}}
  sweep:
    dir: ${oc.select:out,multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}}
