from itertools import combinations

import numpy as np
import pytest

from spectragate.models.correction import published
from spectragate.models.correction.terms import correct
from tests.benchmarks.bench_correction import real_pairs
from tests.models.imager import paints

RANDOM = np.random.default_rng(0)
ROUGH, UNSEEN = RANDOM.uniform(0.1, 0.9, (2, 40, 31))


def squares(coefficients, measured, reference):
    return ((correct(coefficients, measured) - reference) ** 2).sum(axis=0)


def test_the_r_model_finds_a_blur_between_neighbouring_bands():
    blur = 0.8 * np.eye(31) + 0.15 * np.eye(31, k=1) + 0.05 * np.eye(31, k=-1)
    fitted = published.r_model(ROUGH, ROUGH @ blur.T + 0.01)
    assert fitted[:, :31] == pytest.approx(blur, abs=1e-9)
    assert correct(fitted, UNSEEN) == pytest.approx(UNSEEN @ blur.T + 0.01)


def test_berns_petersen_undoes_all_seven_faults_from_two_samples():
    def faulty(s):
        nm = np.arange(0, 301, 10)
        shift = 0.1 + 0.3 * nm / 300 * (1 - nm / 300) + 0.05 * np.sin(2 * np.pi * nm / 200)
        bandwidth = 0.08 * np.diff(s, 2, prepend=s[:, :1], append=s[:, -1:])
        return 0.01 + 0.97 * s + 0.04 * s * (1 - s) + shift * np.gradient(s, axis=1) + bandwidth

    fitted = published.berns_petersen(ROUGH[:2], faulty(ROUGH[:2]))
    assert correct(fitted, UNSEEN) == pytest.approx(faulty(UNSEEN))


@pytest.mark.parametrize("bands", [1, 3, 4])
def test_the_exhaustive_search_finds_bands_planted_anywhere(bands):
    planted = np.random.default_rng(1).permuted(np.tile(np.arange(31) < bands, (31, 1)), axis=1)
    fitted = published.exhaustive(ROUGH, ROUGH @ planted.T / bands + 0.02, bands)
    assert fitted[:, :31] == pytest.approx(planted / bands, abs=1e-9)
    assert fitted[:, 31] == pytest.approx(0.02)


def test_the_exhaustive_search_equals_a_plain_loop_over_least_squares():
    designs = [np.c_[ROUGH[:, pair], np.ones(40)] for pair in combinations(range(31), 2)]
    least = np.min([np.linalg.lstsq(design, UNSEEN)[1] for design in designs], axis=0)
    assert squares(published.exhaustive(ROUGH, UNSEEN, 2), ROUGH, UNSEEN) == pytest.approx(least)


def test_evolution_nears_the_exhaustive_optimum_and_never_passes_it(data, monkeypatch):
    s, r = (table.reflectance for table in real_pairs(data)["paper, trained on cotton"])
    optimum = squares(published.exhaustive(s, r, 3), s, r)
    evolved = squares(published.binary_evolution(s, r, 3, seed=0), s, r) / optimum
    monkeypatch.setattr(published, "GENERATIONS", 0)
    unevolved = squares(published.binary_evolution(s, r, 3, seed=0), s, r) / optimum
    assert evolved.min() > 1 - 1e-9
    assert np.median(evolved) < 1.3
    assert unevolved.mean() - 1 > 3 * (evolved.mean() - 1)


@pytest.mark.parametrize("bands", [1, 3, 6])
def test_evolution_keeps_exactly_the_bands_asked_for(bands):
    fitted = published.binary_evolution(ROUGH, UNSEEN, bands, seed=0)
    assert (np.count_nonzero(fitted[:, :31], axis=1) == bands).all()


def test_evolution_repeats_with_its_seed():
    s = paints(12).reflectance
    first, again, other = (published.binary_evolution(s, s**2, 3, seed) for seed in (4, 4, 5))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
