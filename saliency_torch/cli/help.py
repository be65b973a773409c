"""What `--help` prints. Hydra's own help copies every structured config for each choice, which takes half a second."""

from importlib import resources

from saliency_torch.cli.schemas import GROUPS

_TEXT = """\
saliency-torch predicts where people look in images, and tests how people differ.

Experiments:
  maps         write each image's saliency map
                 saliency-torch experiment=maps model=gbvs data=files data.images=DIR
  inspect      show what was read, before you trust a result
                 saliency-torch experiment=inspect data=files data.images=DIR data.fixations=FILE
  evaluate     score a model beside the centre bias and the other observers (the default)
                 saliency-torch experiment=evaluate model=gbvs data=osie data.root=DIR
  observers    test whether people look differently, and in what
                 saliency-torch experiment=observers data=osie data.root=DIR fit=exact
  conditions   test whether groups, tasks or periods look differently, and which way
                 saliency-torch experiment=conditions experiment.by=condition data.condition=0.5
  objects      test whether objects predict fixations better than pixels
                 saliency-torch experiment=objects data=clarke data.root=DIR
  personalize  adapt a model to one person from a few images
                 saliency-torch experiment=personalize data=files data.images=DIR data.fixations=FILE
  regions      test whether saliency predicts what is looked at, beyond size and position
                 saliency-torch experiment=regions data=osie data.root=DIR experiment.grid=[8,6]
  train        fit the deep model's readout to your data
                 saliency-torch experiment=train data=files data.images=DIR data.fixations=FILE
  compare      gather finished runs, such as a sweep's
                 saliency-torch -m experiment=evaluate model=gbvs,itti_koch seed=0,1 out=sweep
                 saliency-torch experiment=compare experiment.runs=sweep

With any data:
  join tables by id      data.trials=FILE data.observers=FILE data.stimuli=FILE
  select a part of it    data.select="task == 'search' and onset < 3000"
  sweep over selections  -m data.select="order <= 3, order > 3"

Choices:
{choices}

For every run: out=DIR, device=auto|cpu|cuda, seed=0, cache=DIR.
A setting that the experiment cannot use is refused, and no file of yours is ever replaced.
Add --cfg job to any command to see all of its settings, and --hydra-help for Hydra's flags."""


def help_text() -> str:
    """An example of each experiment, and the choices of each group."""
    launchers = resources.files("saliency_torch.conf").joinpath("launcher").iterdir()
    choices = {group: list(names) for group, names in GROUPS.items()}
    choices["launcher"] = sorted(file.name.removesuffix(".yaml") for file in launchers)
    return _TEXT.format(choices="\n".join(f"  {group}: {', '.join(names)}" for group, names in choices.items()))
