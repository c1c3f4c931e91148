import numpy as np
import pytest

from spectragate.models.training import fitter
from tests.models.imager import capture, paints

CHART = paints(140)
VALUES = capture(CHART, bend=0.3).values


def rmse(found):
    return np.sqrt(np.mean((found - CHART.reflectance) ** 2, axis=0))


@pytest.mark.parametrize(("method", "channels"), [("pso", 3), ("bbpso", 3), ("gcbbpso", 6)])
def test_a_swarm_reaches_the_least_squares_optimum_in_every_band(method, channels):
    values = VALUES[:, :channels]
    optimum = values @ np.linalg.pinv(values) @ CHART.reflectance
    found = fitter(method)(values, CHART.reflectance).apply(values)
    assert rmse(found) == pytest.approx(rmse(optimum), rel=1e-4)


def test_the_nonlinear_swarm_passes_the_linear_optimum_and_nears_the_polynomial_one():
    values = VALUES[:, :3]
    linear, found, optimum = (
        rmse(fitter(method)(values, CHART.reflectance).apply(values)).mean()
        for method in ("least-squares", "gcbbpso-nonlin", "nonlin")
    )
    assert optimum <= found < (optimum + linear) / 2


def test_the_seed_decides_the_result(monkeypatch):
    monkeypatch.setattr("spectragate.models.swarm.ITERATIONS", 500)
    first, again, other = (
        fitter("gcbbpso", seed)(VALUES, CHART.reflectance).matrix for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
