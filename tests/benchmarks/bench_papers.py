"""The findings of the two papers, tried again: the first in simulation, the second on real data.

A finding is no target of ours, so no row is marked as met or missed.
"""

from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import gmean

from spectragate.colorimetry.agreement import colour_errors, spectral_errors
from spectragate.models.correction import fitting as correction
from spectragate.models.correction.comparison import wilcoxon_p
from spectragate.models.correction.picking import pick_rows
from spectragate.models.correction.terms import correct
from spectragate.models.study.charts import gamut_volume
from spectragate.models.study.ranking import run_study
from spectragate.models.training import SWARMS, fitter
from spectragate.spectra.grid import BANDS
from spectragate.spectra.lights import channel_names
from tests.benchmarks.bench_correction import real_pairs
from tests.benchmarks.bench_study import CHARTS, LIGHTS, captures
from tests.benchmarks.harness import Row, real_data
from tests.benchmarks.simulated_protocol import COLOURS

STUDIED = ("pi", "we", "dwe", "rls", "nonlin")
SOME_LIGHTS = (("D65",), ("A", "D90"), ("A", "D65", "D160"), LIGHTS)
CHOOSERS = ("bde", "exhaustive")


def rows():
    charts = captures(real_data())
    yield from light_rows(*charts)
    yield from method_rows(*charts)
    yield from gamut_rows(charts)
    pairs = [
        (measured.reflectance, reference.select(measured.names).reflectance)
        for measured, reference in real_pairs(real_data()).values()
    ]
    yield from correction_rows(pairs)
    yield from size_rows(pairs)
    yield from search_rows(pairs)


def figures(case, values, form=".2f"):
    return Row(case, "", ", ".join(format(value, form) for value in values))


def tested(result):
    return fmean(score.mean for score in result.tests)


def light_rows(training, *tests):
    results = run_study(training, tests, STUDIED).results
    pi = {frozenset(r.lights): tested(r) for r in results if r.method == "pi"}
    yield figures(f"simulated, pi, {' '.join(LIGHTS)}", [pi[frozenset([x])] for x in LIGHTS])
    ranked = sorted((lights for lights in pi if len(lights) == 2), key=pi.get)
    for pair in (ranked[0], frozenset(["A", "D90"])):
        case = f"simulated, pi, {' + '.join(sorted(pair))}, pair {ranked.index(pair) + 1} of 36"
        yield figures(case, [pi[pair]])
    for method in STUDIED:
        own = [r for r in results if r.method == method]
        means = [fmean(tested(r) for r in own if len(r.lights) == n) for n in range(1, 10)]
        yield figures(f"simulated, {method}, 1 to 9 lights", means)


def error_under(lights, method, training, tests):
    channels = channel_names(lights, COLOURS)
    fit = fitter(method)(training[0].select_channels(channels).values, training[1].reflectance)
    return fmean(
        colour_errors(fit.apply(found.select_channels(channels).values), truth.reflectance).mean()
        for found, truth in tests
    )


def method_rows(training, *tests):
    for method in ("pi", "nonlin", "wt-nonlin", *SWARMS):
        errors = [error_under(lights, method, training, tests) for lights in SOME_LIGHTS]
        yield figures(f"simulated, {method}, D65; A D90; A D65 D160; all nine", errors)


def gamut_rows(charts):
    for path, training in zip(CHARTS, charts, strict=True):
        errors = [fmean(error_under([x], "pi", training, [t]) for x in LIGHTS) for t in charts]
        volume = gamut_volume(training[1].reflectance)
        yield figures(f"simulated, pi trained on {Path(path).name}, gamut {volume:.0f}", errors)


def held_out(pair, method, count=12, bands=3):
    """As in the paper: fit to samples picked by condition number. The rest, and their truth."""
    measured, reference = pair
    picked = np.isin(np.arange(len(measured)), pick_rows(measured, count, "condition"))
    fit = correction.fitter(method, bands)(measured[picked], reference[picked])
    return correct(fit, measured[~picked]), reference[~picked]


def correction_rows(pairs):
    errors = {}
    for method in ("r-model", *CHOOSERS):
        results = [held_out(pair, method) for pair in pairs]
        errors[method] = [spectral_errors(*result) for result in results]
        means = [gmean([colour_errors(*r, name).mean() for r in results]) for name in ("A", "F2")]
        yield figures(f"real, {method}, under A and F2", means)
    for method in CHOOSERS:
        both = zip(errors[method], errors["r-model"], strict=True)
        signs = [np.sign(np.median(a - b)) for a, b in both if wilcoxon_p(a, b) < 0.01]
        counts = signs.count(-1), signs.count(1)
        yield figures(f"real, {method}, pairs ahead of r-model and behind, p < 0.01", counts, "d")


def size_rows(pairs):
    def rms(method, **size):
        return gmean([spectral_errors(*held_out(pair, method, **size)).mean() for pair in pairs])

    for method in CHOOSERS:
        by_bands = [rms(method, bands=bands) for bands in range(1, 5)]
        yield figures(f"real, {method}, spectral RMS, K = 1 to 4", by_bands, ".4f")
    for method in ("r-model", *CHOOSERS):
        by_count = [rms(method, count=count) for count in (6, 12, 24, 48)]
        yield figures(f"real, {method}, spectral RMS, L = 6, 12, 24, 48", by_count, ".4f")


def search_rows(pairs):
    def chosen(method, measured, reference):
        rows = pick_rows(measured, 12, "condition")
        return correction.fitter(method)(measured[rows], reference[rows])[:, :BANDS] != 0

    found, best = (np.array([chosen(method, *pair) for pair in pairs]) for method in CHOOSERS)
    _, corrected, used = np.nonzero(best)
    yield figures(
        "real, best bands that are no neighbours", [np.mean(abs(corrected - used) > 1)], ".0%"
    )
    yield figures(
        "real, bands for which bde finds the best three", [(found == best).all(2).mean()], ".0%"
    )
