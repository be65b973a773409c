# The settings themselves are in run.py, and in the module that is named after each group.
defaults:
  - run
  - _self_
  - data: simulated
  - model: gbvs
  - fit: exact
  - experiment: evaluate
  - launcher: null
  - override hydra/job_logging: stdout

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
  callbacks:
    sweep:
      _target_: saliency_torch.cli.sweeps.PrepareSweep
