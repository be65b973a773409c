import numpy as np
import pytest
import torch

from saliency_torch.ops import markov


def power_iteration(weights):
    transition = weights / weights.sum(1, keepdims=True)
    lazy = (transition + np.eye(len(weights))) / 2  # The same equilibrium, and it never oscillates.
    return np.linalg.matrix_power(lazy, 2**14).mean(0)


@pytest.mark.parametrize("size", [(5, 7), (1, 9), (12, 33)])
@pytest.mark.parametrize("two_values", [False, True])
def test_equilibria_equal_power_iteration(size, two_values, device):
    values = torch.rand(size, dtype=torch.float64)
    values = 1 + values.round() if two_values else values
    places, flat = np.indices(size).reshape(2, -1).T, values.numpy().ravel()
    falloff = np.exp(-((places[:, None] - places) ** 2).sum(-1) / (2 * 2.5**2))
    for function, weights in (
        (markov.dissimilarity_equilibrium, np.abs(flat[:, None] - flat) * falloff),
        (markov.concentration_equilibrium, flat * falloff),
    ):
        np.testing.assert_allclose(function(values.to(device), 2.5).cpu().ravel(), power_iteration(weights), rtol=1e-7)


def test_a_constant_map_has_a_uniform_equilibrium():
    torch.testing.assert_close(markov.dissimilarity_equilibrium(torch.ones(4, 5), 1.0), torch.full((4, 5), 0.05))
