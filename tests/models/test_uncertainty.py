from dataclasses import replace

import numpy as np
import pytest

from spectragate.models.training import train
from tests.models.imager import capture, errors_of, paints

CHART, PARTS = paints(400), paints(2000, seed=1)
RESPONSES = capture(PARTS, noise=0.003, seed=1)


@pytest.fixture(scope="module", params=["kernel", "pi"])
def model(request):
    return train(capture(CHART, noise=0.003), CHART, request.param)


def test_the_bound_holds_about_nine_times_in_ten(model):
    held = errors_of(model, RESPONSES, PARTS) <= model.predict(RESPONSES).uncertainty
    assert 0.87 < held.mean() < 0.95


def test_the_bound_is_wider_where_errors_are_larger(model):
    errors = errors_of(model, RESPONSES, PARTS)[model.predict(RESPONSES).uncertainty.argsort()]
    assert errors[-500:].mean() > 1.8 * errors[:500].mean()


def test_the_bound_allows_for_a_place_with_less_stray_light_than_the_chart_had():
    chart, parts = capture(CHART, noise=0.0002), capture(PARTS, noise=0.0002, seed=1)
    model = train(replace(chart, values=chart.values + 0.03), CHART)
    elsewhere = parts.values + 0.025
    held = errors_of(model, elsewhere, PARTS) <= model.predict(elsewhere).uncertainty
    assert held.mean() > 0.9


def test_samples_like_the_chart_are_not_flagged(model):
    assert set(model.predict(RESPONSES).flags) == {()}


@pytest.mark.parametrize(
    "values",
    [[0.5, 0.5, 0.5, 0, 0, 0], [0.9, 0.9, 0.1, 0.1, 0.1, 0.9], [50.0] * 6, [-0.3] * 6, [1e25] * 6],
    ids=["a light is out", "no such spectrum", "percent", "negative", "absurd"],
)
def test_an_unfamiliar_response_is_flagged_and_less_certain(model, values):
    found = model.predict([values, [0.4] * 6])
    assert found.flags == (("unfamiliar",), ())
    assert 2 * found.uncertainty[1] < found.uncertainty[0] < np.inf


def test_a_model_of_pale_samples_does_not_vouch_for_a_strong_colour():
    pale = replace(CHART, reflectance=0.6 + 0.1 * CHART.reflectance)
    red = replace(paints(1), reflectance=np.repeat([[0.05, 0.7]], [20, 11], axis=1))
    assert train(capture(pale), pale).predict(capture(red)).flags == (("unfamiliar",),)
