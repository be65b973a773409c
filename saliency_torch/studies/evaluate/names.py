"""The names under which models are scored."""

from collections.abc import Collection, Mapping, Sequence

from torch import nn

from saliency_torch.checks import require
from saliency_torch.runtime.workspace import Model, model_name
from saliency_torch.studies.scoring.baselines import BASELINES, CEILING

Models = Model | Sequence[Model] | Mapping[str, Model]
"""One model, a list of them, or a dict of them by name. Any `nn.Module` is one model, even one that holds others."""

_RESERVED = (*BASELINES, CEILING)


def unused_name(name: str, taken: Collection[object]) -> str:
    """`name`, with a number if it is taken.

    >>> unused_name("gbvs", ["liu"]), unused_name("gbvs", ["gbvs", "gbvs_2"])
    ('gbvs', 'gbvs_3')
    """
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _with_wanted_names(models: Models, name: str | None) -> list[tuple[str, Model]]:
    if isinstance(models, Mapping):
        require(not name, "no `name` beside a dict of models, whose keys name them", name)
        return [(str(key), model) for key, model in models.items()]
    if isinstance(models, Sequence) and not isinstance(models, str):
        require(not name or len(models) == 1, "no `name` beside several models; name them by a dict's keys", name)
        return [(str(name or ""), model) for model in models]
    return [(str(name or ""), models)]


def name_models(models: Models, name: str | None) -> dict[str, Model]:
    """The models in their order, each under a name that no other one and no baseline has."""
    pairs = []
    for wanted, model in _with_wanted_names(models, name):
        is_model = isinstance(model, nn.Module) or hasattr(model, "read")
        require(is_model, "`model` to be a layer or a MapFolder, or a list or dict of them", model)
        pairs.append((wanted or model_name(model), model))
    require(len(pairs) > 0, "`model` to hold one or more models", models)

    # A name that is made up here must not take one that a later model was given.
    taken = {*_RESERVED, *(wanted for wanted, _ in pairs)}
    named: dict[str, Model] = {}
    for wanted, model in pairs:
        if wanted in _RESERVED:
            own = unused_name(f"{wanted}_model", taken)
        elif wanted in named:
            own = unused_name(wanted, taken)
        else:
            own = wanted
        taken.add(own)
        named[own] = model
    return named
