"""Designed lights against fitted A + D90 with least squares. All of it is simulated."""

import numpy as np
from scipy.stats import gmean

from spectragate.colorimetry.agreement import agreement
from spectragate.lighting.design import design_lights
from spectragate.lighting.fitting import fit_lights
from spectragate.models.training import DEFAULT, train
from spectragate.simulator.booth import Booth
from spectragate.simulator.settings import SimulatorSettings
from tests.benchmarks.booth_trial import designed_for, errors_as_it_warms
from tests.benchmarks.harness import error_row, real_data
from tests.benchmarks.simulated_protocol import HEADS, TESTS, TRAINING, Imager, samples

TARGETS = {2: 0.38, 3: 0.32}
DRAWS = 5  # of the noise; one draw alone moves a ratio by about 0.01
FIGURES = {
    "mean, D65": lambda found: found.de2000["D65"].mean,
    "95th percentile, D65": lambda found: found.de2000["D65"].p95,
    "mean, A": lambda found: found.de2000["A"].mean,
    "mean, F11": lambda found: found.de2000["F11"].mean,
    "spectral RMS": lambda found: found.spectral_rms.mean,
}


def rows():
    yield from protocol_rows(real_data())
    yield from booth_rows()


def protocol_rows(data):
    training, tests = samples(data, *TRAINING), [samples(data, table) for table in TESTS]
    found = {count: [] for count in ("baseline", *TARGETS)}
    for head in HEADS:
        imager = Imager.load(data, head)
        fitted = fit_lights(imager.leds, ["A", "D90"]).lights
        for draw in range(DRAWS):
            random = np.random.default_rng(draw)
            found["baseline"] += scores(imager, fitted, "least-squares", training, tests, random)
            each_led = imager.capture_each_led(training, random)
            for count in TARGETS:
                lights = design_lights(each_led, training, count).lights
                found[count] += scores(imager, lights, DEFAULT, training, tests, random)
    for count, target in TARGETS.items():
        for name, figure in FIGURES.items():
            baseline, ours = (gmean([*map(figure, found[key])]) for key in ("baseline", count))
            limit = target if name == "mean, D65" else 1
            yield error_row(f"{count} lights, simulated: {name}", baseline, ours, limit)


def scores(imager, lights, method, training, tests, random):
    model = train(imager.capture(training, lights, random), training, method)
    predicted = [model.predict(imager.capture(test, lights, random)) for test in tests]
    return [agreement(p.reflectance, t.reflectance) for p, t in zip(predicted, tests, strict=True)]


def booth_rows():
    """Here A + D90 gets the default reconstruction too, so the lead is the lights' alone."""
    booth, rises_k = Booth(SimulatorSettings()), (0, 10)
    fitted = fit_lights(booth.led_spectra, ["A", "D90"]).lights
    baseline = errors_as_it_warms(booth, fitted, DEFAULT, rises_k)
    for count in TARGETS:
        ours = errors_as_it_warms(booth, designed_for(booth, count), DEFAULT, rises_k)
        for rise_k, *errors in zip(rises_k, baseline, ours, strict=True):
            yield error_row(f"{count} lights, simulated booth, LEDs {rise_k} K warmer", *errors, 1)
