from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import pytest

from spectragate.colorimetry.agreement import agreement, colour_errors
from spectragate.models.closed_form import least_squares
from spectragate.models.kernel import MAX_BUMPS, fit_kernel
from spectragate.models.reconstruction import straightened
from spectragate.spectra.reading import read_responses, read_spectra
from tests.models.imager import bells, capture, paints

CHART, PARTS = paints(140), paints(300, seed=1)


def mean_error(fit, chart_values, part_values, chart=CHART):
    found = fit(chart_values, chart.reflectance).apply(part_values)
    return colour_errors(found, PARTS.reflectance).mean()


def real_captures(data, material):
    responses = read_responses(data / "imager16" / f"{material}_responses.csv")
    truth = read_spectra(data / "imager16" / f"{material}_reference.csv")
    return responses.values, truth.select(responses.names).reflectance


def test_it_nearly_halves_the_error_of_least_squares_on_real_captures(data):
    ratios = []
    for material in ("cotton", "polyester", "paper"):
        values, reflectance = real_captures(data, material)
        ours, theirs = (
            agreement(fit(values[::2], reflectance[::2]).apply(values[1::2]), reflectance[1::2])
            for fit in (fit_kernel, least_squares)
        )
        ratios.append(ours.de2000["D65"].mean / theirs.de2000["D65"].mean)
        for illuminant in ("D65", "A", "F11"):
            assert ours.de2000[illuminant].mean < theirs.de2000[illuminant].mean
            assert ours.de2000[illuminant].p95 < theirs.de2000[illuminant].p95
        assert ours.spectral_rms.mean < theirs.spectral_rms.mean
    assert geometric_mean(ratios) < 0.55


def test_24_real_cottons_teach_it_to_read_paper(data):
    cotton, paper = (real_captures(data, material) for material in ("cotton", "paper"))
    fitted = fit_kernel(cotton[0][:192:8], cotton[1][:192:8])
    plain = least_squares(*cotton)
    ours, theirs = (colour_errors(f.apply(paper[0]), paper[1]).mean() for f in (fitted, plain))
    assert ours < theirs / 2


def test_a_camera_that_subtracts_its_channels_is_read_as_well():
    matrix = np.kron(np.eye(2), 1.9 * np.eye(3) - 0.3)
    values = capture(CHART).values @ matrix, capture(PARTS).values @ matrix
    assert mean_error(fit_kernel, *values) < 1.1 * mean_error(least_squares, *values)


@pytest.mark.parametrize("bend", [0, 0.3])
def test_it_finds_the_bend_in_an_imagers_response(bend):
    fitted = fit_kernel(capture(CHART, bend=bend).values, CHART.reflectance)
    assert fitted.curvature == pytest.approx(bend, abs=0.04)


def test_channels_of_mere_noise_do_not_spoil_a_chart_of_24():
    chart, random = paints(24), np.random.default_rng(0)
    clean = capture(chart).values, capture(PARTS).values
    noisy = (np.hstack([v, random.normal(0.5, 0.3, (len(v), 42))]) for v in clean)
    assert mean_error(fit_kernel, *noisy, chart) < 1.5 * mean_error(least_squares, *clean, chart)


def test_a_few_wrong_references_cost_little():
    wrong = replace(CHART, reflectance=CHART.reflectance.copy())
    wrong.reflectance[:4] = wrong.reflectance[4:8]
    values = capture(CHART).values, capture(PARTS).values
    right = mean_error(least_squares, *values)
    assert mean_error(least_squares, *values, wrong) > 2 * right
    assert mean_error(fit_kernel, *values, wrong) < 1.3 * right


def test_the_unit_of_each_channel_does_not_matter():
    values, units = capture(CHART, bend=0.2).values, np.array([1e-6, 1, 4095, 3, 1e3, 0.1])
    plain = fit_kernel(values, CHART.reflectance).apply(values)
    scaled = fit_kernel(values * units, CHART.reflectance).apply(values * units)
    assert scaled == pytest.approx(plain, abs=1e-6)


@pytest.fixture(scope="module")
def dyed():
    """Mixtures of three dyes on three channels: the spectra lie on a curved surface."""
    amounts = np.random.default_rng(0).uniform(0, 1, (1200, 3))
    reflectance = 0.02 + 0.85 * np.exp(-20 * amounts @ bells([440, 540, 640], 35).T)
    values = reflectance @ bells([450, 540, 600], 30)
    return values, reflectance, fit_kernel(values[:1000], reflectance[:1000])


def test_it_learns_what_no_linear_map_can_within_a_bounded_size(dyed):
    values, reflectance, fitted = dyed
    linear = least_squares(values[:1000], reflectance[:1000])
    ours, theirs = (
        colour_errors(f.apply(values[1000:]), reflectance[1000:]).mean() for f in (fitted, linear)
    )
    assert ours < theirs / 4
    assert len(fitted.bumps.centres) <= MAX_BUMPS


def test_far_from_its_data_it_is_its_linear_part(dyed):
    *_, fitted = dyed
    far = np.array([[3.0, 0.0, 3.0]])
    linear = fitted.linear.apply(straightened(far, fitted.curvature))
    assert fitted.apply(far) == pytest.approx(linear, abs=1e-3)


def test_it_reproduces_the_difference_between_a_standard_and_its_batch():
    fitted = fit_kernel(capture(CHART, bend=0.2).values, CHART.reflectance)
    tint = np.random.default_rng(0).normal(size=(300, 4)) @ bells([420, 510, 600, 690], 50).T
    batches = replace(PARTS, reflectance=PARTS.reflectance * (1 + 0.3 * tint))
    read = (fitted.apply(capture(table, noise=0, bend=0.2).values) for table in (batches, PARTS))
    true = colour_errors(batches.reflectance, PARTS.reflectance)
    assert 0.5 < true.mean() < 2
    assert np.quantile(np.abs(colour_errors(*read) - true), 0.95) < 0.1
