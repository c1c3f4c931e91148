"""Corrections on real captures. Each method picks its own samples, and is tested on the rest."""

from itertools import permutations

import numpy as np
from scipy.stats import gmean

from spectragate.colorimetry.agreement import agreement, colour_errors
from spectragate.models.closed_form import least_squares
from spectragate.models.correction.fitting import fit_correction
from spectragate.models.correction.picking import pick_samples
from spectragate.spectra.reading import read_responses, read_spectra
from spectragate.spectra.tables import Spectra
from tests.benchmarks.harness import Row, error_row, real_data

MATERIALS = ("cotton", "polyester", "paper")
INSTRUMENTS = (("sg_specular_excluded", "sg_specular_included"), ("inkjet_m2", "inkjet_m0"))
FIGURES = ("mean, D65", "95th percentile, D65", "mean, A", "mean, F11", "spectral RMS")
BASELINE, DEFAULT = ("condition", "exhaustive"), ("variance", "auto")
OTHERS = (
    ("condition", "r-model"),
    ("condition", "berns-petersen"),
    ("condition", "bde"),
    ("condition", "auto"),
    ("variance", "exhaustive"),
)


def real_pairs(data):
    """Least squares on one material, read on another; and one chart measured in two ways."""
    captures = {}
    for material in MATERIALS:
        responses = read_responses(data / "imager16" / f"{material}_responses.csv")
        reference = read_spectra(data / "imager16" / f"{material}_reference.csv")
        captures[material] = responses.values, reference.select(responses.names)
    pairs = {}
    for trained, read in permutations(MATERIALS, 2):
        reconstruction = least_squares(captures[trained][0], captures[trained][1].reflectance)
        values, reference = captures[read]
        measured = Spectra(reference.names, reconstruction.apply(values))
        pairs[f"{read}, trained on {trained}"] = measured, reference
    for names in INSTRUMENTS:
        pairs[" to ".join(names)] = [read_spectra(data / "pairs" / f"{n}.csv") for n in names]
    return pairs


def trial(measured, reference, pick, method, count):
    """The five figures, the mean without a correction, and the share within the stated bound."""
    picked = pick_samples(measured, count, pick)
    correction = fit_correction(measured, reference.select(picked), method)
    rest = [name for name in measured.names if name not in picked]
    before, truth = measured.select(rest).reflectance, reference.select(rest).reflectance
    after = correction.apply(before)
    found = agreement(after, truth)
    d65, a, f11 = found.de2000.values()
    covered = np.mean(colour_errors(after, truth) <= correction.after.bound)
    uncorrected = colour_errors(before, truth).mean()
    return d65.mean, d65.p95, a.mean, f11.mean, found.spectral_rms.mean, uncorrected, covered


def trials(pairs, way, count=12):
    return np.array([trial(*pair, *way, count) for pair in pairs])


def plain_row(case, baseline, ours):
    return Row(case, f"{baseline:.3g}", f"{ours:.3g}", f"{ours / baseline:.3f}x")


def rows():
    pairs = real_pairs(real_data())
    baseline, ours = (trials(pairs.values(), way) for way in (BASELINE, DEFAULT))
    paper = gmean(baseline)
    for figure, theirs, mine, target in zip(
        FIGURES, paper, gmean(ours), (0.75, 1, 1, 1, 1), strict=False
    ):
        yield error_row(f"12 samples: {figure}", theirs, mine, target)
    for name, (mean, *_, uncorrected, _) in zip(pairs, ours, strict=True):
        yield error_row(f"against none: {name}", uncorrected, mean, 1)
    yield Row(
        "share within the 90% bound", "", "{:.0%}-{:.0%}".format(*np.quantile(ours[:, -1], (0, 1)))
    )
    yield plain_row("no correction", paper[0], paper[-2])
    for way in OTHERS:
        yield plain_row("{} pick, {}".format(*way), paper[0], gmean(trials(pairs.values(), way))[0])

    baseline, ours = (gmean(trials(pairs.values(), way, 100))[0] for way in (BASELINE, DEFAULT))
    yield plain_row("100 samples, against the baseline from 12", paper[0], ours)
    yield plain_row("100 samples, against the baseline from 100", baseline, ours)
    reverse = [pair[::-1] for pair in pairs.values()]
    baseline, ours = (gmean(trials(reverse, way))[0] for way in (BASELINE, DEFAULT))
    yield plain_row("12 samples, each pair in reverse", baseline, ours)
