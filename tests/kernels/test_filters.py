import pytest
import torch

from saliency_torch.ops.resample import HALVE, blurring

FILTERS = {
    "halve": ((1, 37, 131), HALVE, HALVE),
    "halve twice": ((2, 45, 70), HALVE * 2, HALVE * 2),
    "enlarge": ((3, 5, 7), (("cubic", 41),), (("cubic", 67),)),
    "double": ((1, 9, 33), (("linear", 19),), (("linear", 67),)),
    "down only": ((2, 33, 3), (("linear", 7),), ()),
    "across only": ((2, 1, 33), (), (("cubic", 70),)),
    "long blur": ((2, 67, 75), blurring(6), blurring(6)),
    "fade and blur": ((1, 24, 32), (("fade", 4), *blurring(0.6)), (("fade", 4), *blurring(0.6))),
}


@pytest.mark.parametrize("name", FILTERS)
def test_filters(check, draw, name):
    shape, rows, columns = FILTERS[name]
    check("filter_planes", draw(*shape), size=shape[1:], rows=rows, columns=columns, transposed=False)


@pytest.mark.parametrize("name", ["halve", "enlarge", "long blur"])
def test_filtering_to_the_unit_range(check, draw, name):
    shape, rows, columns = FILTERS[name]
    check("scale_planes", draw(*shape), rows=rows, columns=columns, flat_below=1e-6)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 6), (2, 131, 77), (1, 2100, 5)])
def test_unit_range_with_ties_at_both_extremes(check, draw, shape):
    check("scale_planes", (draw(*shape) * 50).round() + 1000, rows=(), columns=(), flat_below=1e-6)


def test_a_flat_plane_becomes_zero_beside_one_that_is_not(check, draw):
    check("scale_planes", draw(2, 9, 9) * torch.tensor([1, 1e-8])[:, None, None], rows=(), columns=(), flat_below=1e-6)
