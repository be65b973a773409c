"""A leaderboard's figures. Each function takes its entries' `names` in words."""

from collections.abc import Mapping

import pandas as pd

from saliency_torch.report import charts
from saliency_torch.report.intervals import estimate_chart
from saliency_torch.report.page import Figure, gallery
from saliency_torch.report.words import capitalised, model_label
from saliency_torch.studies.compare.analysis import Board
from saliency_torch.studies.compare.labels import setting_label
from saliency_torch.studies.compare.runs import EVALUATIONS
from saliency_torch.studies.previews import Preview, read_previews

_MOST_MAPS = 5
"""Side by side. More would be too small to see."""


def _scores(board: Board, names: Mapping[str, str]) -> Figure:
    means = board.ranking.means.rename(names)
    if board.runs[0].settings["experiment"] in EVALUATIONS:
        means = pd.concat([means, board.baselines.rename(model_label)])
    over = "images only" if board.scoring.is_over_images_only else "observers and images"
    caption = (
        f"Means over {board.scoring.unit}s, with 95% intervals over {over}. "
        "Entries share their data, so two may differ reliably though their intervals overlap."
    )
    return estimate_chart(capitalised(board.name), caption, {charts.METRIC_LABELS[board.scoring.metric]: means})


def _settings(board: Board) -> list[Figure]:
    panels = []
    for key, scores in board.by_setting.items():
        if not pd.api.types.is_numeric_dtype(scores.index):
            scores = scores.rename(charts.short)
        label = capitalised(setting_label(key))
        panels.append(charts.curves({key: scores}, label, charts.METRIC_LABELS[board.scoring.metric]))
    if not panels:
        return []
    caption = f"For {board.name}, averaged over the other settings."
    return [charts.chart("Score by setting", caption, panels, size=(4.4, 2.7), columns=2)]


def _best_previews(board: Board) -> dict[str, dict[str, Preview]]:
    """Those of the best entries that stored any."""
    previews = {}
    for entry, runs in board.entries.items():
        stored = next(filter(None, (read_previews(run.folder) for run in runs)), None)
        if stored is not None:
            previews[entry] = stored
        if len(previews) == _MOST_MAPS:
            break
    return previews


def _maps(board: Board, names: Mapping[str, str]) -> list[Figure]:
    previews = _best_previews(board)
    if not previews:
        return []
    drawn = []
    for image, first in next(iter(previews.values())).items():
        if all(image in own for own in previews.values()):
            drawn.append((image, first.fixations))
            drawn += [(names[entry], own[image].map) for entry, own in previews.items()]

    caption = f"For {board.name}: images with their fixations, and then each map, from dark to yellow."
    if len(previews) < len(board.entries):
        caption += f" It shows {len(previews)} of the {len(board.entries)} entries: the best whose runs stored maps."
    return [gallery("Maps side by side", caption, drawn, columns=1 + len(previews))]


def board_figures(board: Board, names: Mapping[str, str]) -> list[Figure]:
    """The entries' scores, their maps, and the score against each swept setting."""
    return [_scores(board, names), *_maps(board, names), *_settings(board)]
