import numpy as np
import pytest

from spectragate.models import closed_form
from spectragate.models.reconstruction import polynomial_terms
from tests.models.imager import SENSITIVITY, capture, paints

CHART = paints(200)
REFLECTANCE = CHART.reflectance
VALUES = capture(CHART).values


def test_the_pseudo_inverse_is_the_papers_r_times_v_plus():
    expected = REFLECTANCE.T @ np.linalg.pinv(VALUES.T)
    assert closed_form.pseudo_inverse(VALUES, REFLECTANCE).matrix == pytest.approx(expected.T)


def test_least_squares_is_blind_to_flare():
    plain = closed_form.least_squares(VALUES, REFLECTANCE).apply(VALUES)
    flared = closed_form.least_squares(VALUES + 0.05, REFLECTANCE).apply(VALUES + 0.05)
    assert flared == pytest.approx(plain)


@pytest.mark.parametrize(
    ("fit", "centred"), [(closed_form.wiener, False), (closed_form.covariance_wiener, True)]
)
def test_wiener_estimation_approaches_the_filter_for_the_true_camera_and_noise(fit, centred):
    chart = paints(4000)
    mean = centred * chart.reflectance.mean(axis=0)
    moments = (chart.reflectance - mean).T @ (chart.reflectance - mean) / 4000
    seen = SENSITIVITY.T @ moments
    ideal = np.linalg.solve(seen @ SENSITIVITY + 0.02**2 * np.eye(6), seen)
    fitted = fit(capture(chart, noise=0.02).values, chart.reflectance)
    expected = mean + (VALUES - mean @ SENSITIVITY) @ ideal
    assert np.abs(fitted.apply(VALUES) - expected).mean() < 0.002


def test_regularisation_helps_where_samples_barely_outnumber_channels():
    noise = np.random.default_rng(0).normal(0, 0.01, (200, 24))
    values = np.tile(VALUES, 4) + noise
    plain, ridge = (
        np.std(fit(values[:27], REFLECTANCE[:27]).apply(values[27:]) - REFLECTANCE[27:])
        for fit in (closed_form.pseudo_inverse, closed_form.regularised)
    )
    assert ridge < 0.7 * plain


def test_one_light_has_these_17_terms_and_each_further_light_16():
    r, g, b = 2, 3, 5
    low = [1, r, g, b, r * r, g * g, b * b, r * g, r * b, g * b]
    high = [r * g * b, r * r * g, r * r * b, g * g * r, g * g * b, b * b * r, b * b * g]
    assert sorted(polynomial_terms(np.array([[r, g, b]], float))[0]) == sorted(low + high)
    assert polynomial_terms(VALUES).shape == (200, 33)


@pytest.mark.parametrize("fit", [closed_form.polynomial, closed_form.weighted_polynomial])
def test_the_polynomials_recover_a_polynomial(fit):
    r, g, b = VALUES.T[:3]
    target = np.outer(0.1 + r * g - b * b * r + VALUES[:, 4] ** 2, np.ones(31))
    found = fit(4095 * VALUES[:150], target[:150]).apply(4095 * VALUES[150:])
    assert found == pytest.approx(target[150:], abs=1e-3)


def test_the_weighted_polynomial_follows_a_kink_that_the_plain_one_cannot():
    values = np.linspace(0, 1, 201)[:, None]
    target = np.abs(values - 0.5) * np.ones(31)
    plain, weighted = (
        np.abs(fit(values[::2], target[::2]).apply(values[1::2]) - target[1::2]).mean()
        for fit in (closed_form.polynomial, closed_form.weighted_polynomial)
    )
    assert weighted < plain / 5
