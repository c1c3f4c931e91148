"""The 511 combinations of the first paper's nine lights, on a simulated imager."""

import time
from itertools import combinations

import colour
import numpy as np

from spectragate.colorimetry.lab import tristimulus_weights
from spectragate.lighting.fitting import fit_lights
from spectragate.lighting.targets import named_target
from spectragate.models.study.ranking import DEFAULT_METHODS, run_study
from spectragate.models.training import CLOSED_FORMS, FOLDS
from tests.benchmarks.harness import Row, real_data, speed_row
from tests.benchmarks.simulated_protocol import Imager, samples

LIGHTS = ("HZ", "A", "D50", "D65", "D75", "D90", "D100", "D120", "D160")
CHARTS = ("imager16/cotton_reference", "reflectance/colorchecker_sg", "reflectance/colorchecker_dc")


def captures(data):
    """A textile chart to train on and two paint charts to test on, as in the paper."""
    imager, random = Imager.load(data, "modelled_16"), np.random.default_rng(0)
    lights = fit_lights(imager.leds, [named_target(name) for name in LIGHTS]).lights
    charts = [samples(data, chart) for chart in CHARTS]
    return [(imager.capture(chart, lights, random), chart) for chart in charts]


def each_on_its_own(training, tests):
    """The test errors and cross-validated ones, from one plain fit for every fold."""
    weights = tristimulus_weights() / 100
    white = colour.XYZ_to_xy(weights.sum(axis=0))
    values, reflectance = training[0].values, training[1].reflectance
    asked = np.vstack([responses.values for responses, _ in tests])
    truth = np.vstack([reflectance, *(reference.reflectance for _, reference in tests)])
    truth_lab = colour.XYZ_to_Lab(truth @ weights, white)
    ends = np.cumsum([len(reference.names) for _, reference in (training, *tests)])[:-1]
    held_out = [np.arange(len(values)) % FOLDS == fold for fold in range(FOLDS)]
    scores = {}
    for size in range(1, len(LIGHTS) + 1):
        for subset in combinations(range(len(LIGHTS)), size):
            columns = [3 * light + channel for light in subset for channel in range(3)]
            own = values[:, columns]
            for method in DEFAULT_METHODS:
                fit, predicted = CLOSED_FORMS[method], np.empty_like(truth)
                for out in held_out:
                    rows = np.flatnonzero(out)
                    predicted[rows] = fit(own[~out], reflectance[~out]).apply(own[out])
                predicted[len(own) :] = fit(own, reflectance).apply(asked[:, columns])
                errors = colour.delta_E(truth_lab, colour.XYZ_to_Lab(predicted @ weights, white))
                key = frozenset(LIGHTS[light] for light in subset), method
                scores[key] = [(e.mean(), np.percentile(e, 95)) for e in np.split(errors, ends)]
    return scores


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def rows():
    training, *tests = captures(real_data())
    study, ours_s = timed(run_study, training, tests)
    scores, peer_s = timed(each_on_its_own, training, tests)
    yield speed_row(f"511 combinations by {len(study.methods)} closed forms", peer_s, ours_s, 5)
    apart = max(
        abs(result.tests[0].mean - scores[frozenset(result.lights), result.method][1][0])
        for result in study.results
    )
    yield Row("largest difference in a test error", "", f"{apart:.1e}", "", "< 1e-6", apart < 1e-6)
