"""Reconstruction on real captures against the paper's methods, its uncertainty, and its speed."""

import time
from itertools import permutations
from statistics import geometric_mean

import numpy as np

from spectragate.colorimetry.agreement import agreement, colour_errors
from spectragate.models.swarm import ITERATIONS, PARTICLES
from spectragate.models.training import DEFAULT, METHODS, fitter, train
from spectragate.spectra.reading import read_responses, read_spectra
from tests.benchmarks.harness import Row, error_row, real_data, side_by_side, speed_row

MATERIALS = ("cotton", "polyester", "paper")
BASELINE = "least-squares"
FIGURES = {
    "95th percentile": lambda result: result.de2000["D65"].p95,
    "illuminant A": lambda result: result.de2000["A"].mean,
    "illuminant F11": lambda result: result.de2000["F11"].mean,
    "spectral RMS": lambda result: result.spectral_rms.mean,
}


def rows():
    tables = {material: _read(material) for material in MATERIALS}
    yield from _accuracy(tables)
    yield from _across_materials(tables)
    yield from _small_chart(tables)
    yield from _uncertainty(tables)
    yield from _default_speed(*tables["polyester"])
    yield from _swarm_speed(*tables["cotton"])


def _read(material):
    folder = real_data() / "imager16"
    responses = read_responses(folder / f"{material}_responses.csv")
    return responses, read_spectra(folder / f"{material}_reference.csv").select(responses.names)


def _odd_rows(method, trained_on, tested_on, step=2):
    """Fit to the even rows of one pair of tables, and score the odd rows of another."""
    fitted = fitter(method)(trained_on[0].values[::step], trained_on[1].reflectance[::step])
    return agreement(fitted.apply(tested_on[0].values[1::2]), tested_on[1].reflectance[1::2])


def _mean(result):
    return result.de2000["D65"].mean


def _accuracy(tables):
    results = {m: [_odd_rows(m, pair, pair) for pair in tables.values()] for m in METHODS}

    def overall(method, figure=_mean):
        return geometric_mean(map(figure, results[method]))

    for material, baseline, ours in zip(tables, results[BASELINE], results[DEFAULT], strict=True):
        yield error_row(f"real captures, {material}", _mean(baseline), _mean(ours), 1)
    yield error_row("real captures, mean CIEDE2000", overall(BASELINE), overall(DEFAULT), 0.55)
    for title, figure in FIGURES.items():
        yield error_row(f"  {title}", overall(BASELINE, figure), overall(DEFAULT, figure), 1)
    for method in METHODS:
        if method not in (DEFAULT, BASELINE):
            yield error_row(f"  against {method}", overall(method), overall(DEFAULT), 1)


def _across_materials(tables):
    errors = (
        geometric_mean(_mean(_odd_rows(m, *two)) for two in permutations(tables.values(), 2))
        for m in (BASELINE, DEFAULT)
    )
    yield error_row("trained on one material, read on another", *errors, 1)


def _small_chart(tables):
    errors = (
        geometric_mean(_mean(_odd_rows(m, pair, pair, step=8)) for pair in tables.values())
        for m in (BASELINE, DEFAULT)
    )
    yield error_row("trained on 26 samples, every eighth row", *errors, 1)


def _uncertainty(tables):
    def bounds_and_errors(responses, reference, order):
        names = [responses.names[row] for row in order]
        found = train(responses.select(names[::2]), reference).predict(
            responses.select(names[1::2])
        )
        truth = reference.select(names[1::2]).reflectance
        return found.uncertainty, colour_errors(found.reflectance, truth)

    def coverage_row(case, share):
        return Row(case, "", f"{share:.1%}", "", "85-95%", 0.85 <= share <= 0.95)

    random = np.random.default_rng(0)
    for material, pair in tables.items():
        count = len(pair[0].names)
        bounds, errors = bounds_and_errors(*pair, range(count))
        yield coverage_row(f"within the 90% bound, {material}", np.mean(errors <= bounds))
        shuffled = [bounds_and_errors(*pair, random.permutation(count)) for _ in range(20)]
        share = np.mean([error <= bound for bound, error in shuffled])
        yield coverage_row("  on 20 random halves, in place of even and odd rows", share)
        wide = bounds > np.median(bounds)
        case = "  error under the narrower half of the bounds, against the wider"
        yield error_row(case, errors[wide].mean(), errors[~wide].mean(), 1)


def _default_speed(responses, reference):
    chart = responses.select(responses.names[:140])
    model = train(chart, reference)
    (training_s,) = side_by_side([lambda: train(chart, reference)], 3)
    (predicting_s,) = side_by_side([lambda: model.predict(chart.values)], 500)
    for case, taken_s, limit_s in (
        ("training on 140 samples", training_s, 1),
        ("140 predictions with their uncertainty", predicting_s, 0.5e-3),
    ):
        yield Row(
            case, "", f"{1e3 * taken_s:.3g} ms", "", f"{1e3 * limit_s:g} ms", taken_s < limit_s
        )


def _swarm_speed(responses, reference):
    values, reflectance = responses.values[:, ::3], reference.reflectance
    (ours_s,) = side_by_side([lambda: fitter("gcbbpso")(values, reflectance)], 3)
    start = time.perf_counter()
    peer = _numpy_gcbbpso(values, reflectance)
    peer_s = time.perf_counter() - start
    yield speed_row("GCBBPSO, 20,000 iterations, 31 bands, 6 channels", peer_s, ours_s, 30)
    ours = fitter("gcbbpso")(values, reflectance).matrix
    optimum = np.linalg.lstsq(values, reflectance)[0]
    peer_rms, our_rms, least = (
        np.sqrt(np.mean((values @ matrix - reflectance) ** 2)) for matrix in (peer, ours, optimum)
    )
    yield error_row("  its RMS error against the peer's", peer_rms, our_rms, 1.001)
    yield error_row("  its RMS error against the optimum", least, our_rms, 1.001)


def _numpy_gcbbpso(values, reflectance):
    """The paper's pseudo-code, vectorised over the particles."""
    random = np.random.default_rng(0)
    shape = PARTICLES, values.shape[1]

    def one_band(band):
        def rmse(x):
            return np.sqrt(np.mean((x @ values.T - band) ** 2, axis=-1))

        best = random.uniform(-1, 1, shape)
        least = rmse(best)
        leader, record = best[least.argmin()].copy(), least.min()
        for _ in range(ITERATIONS):
            p, r, rand = random.random((3, PARTICLES, 1))
            between = p * best + (1 - p) * leader
            gaussian = between + np.abs(best - leader) * random.standard_normal(shape)
            x = np.where(r < 0.5, gaussian, between * (1 + rand * random.standard_cauchy(p.shape)))
            misfit = rmse(x)
            better = misfit < least
            best[better], least[better] = x[better], misfit[better]
            if least.min() < record:
                leader, record = best[least.argmin()].copy(), least.min()
            trial = leader * (1 + random.random(shape[1]) * random.standard_cauchy(shape[1]))
            if (misfit := rmse(trial)) < record:
                leader, record = trial, misfit
        return leader

    return np.column_stack([one_band(band) for band in reflectance.T])
