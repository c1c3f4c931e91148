"""Commands as a user calls them, each in a new process, beside the same ones of the first release.

Both run with their bytecode cached.
"""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from spectragate import read_spectra
from spectragate.colorimetry.agreement import colour_errors
from spectragate.models.correction.picking import pick_samples
from spectragate.reports.comparison import FEW
from spectragate.spectra.tables import Spectra
from spectragate.spectra.writing import write_responses, write_spectra
from tests.benchmarks import million
from tests.benchmarks.bench_correction import real_pairs
from tests.benchmarks.harness import Row, error_row, real_data, side_by_side
from tests.benchmarks.release import both_versions
from tests.benchmarks.simulated_protocol import TRAINING, Imager, samples

STUDY_S = 60


def compared(released_s, ours_s):
    return f"{released_s:.2f} s", f"{ours_s:.2f} s", f"{released_s / ours_s:.1f}x"


def ratio_row(case, released_s, ours_s, target):
    return Row(case, *compared(released_s, ours_s), f">= {target}x", released_s >= target * ours_s)


def in_turn(versions, command, rounds):
    return side_by_side([lambda one=one: one.run(command) for one in versions], rounds)


def cold_rows(versions, data):
    Path("imager").symlink_to(data / "imager16")
    responses, reference = (f"../imager/cotton_{kind}.csv" for kind in ("responses", "reference"))
    for version in versions:
        version.run(f"train {responses} {reference} -o model")
    for command in f"predict model {responses} -o found.csv", f"compare found.csv {reference}":
        case = f"{command.split()[0]} from a cold start, on a real chart"
        yield ratio_row(case, *in_turn(versions, command, 7), 3)
    found = read_spectra(versions[0].place / "found.csv")
    write_spectra("few.csv", found.select(found.names[:FEW]))
    case = f"compare on {FEW} samples, where ours also tries a correction"
    yield ratio_row(case, *in_turn(versions, f"compare ../few.csv {reference}", 5), 3)


def correction_trial(version, reference):
    """The time to fit, and on the other samples the mean error and the share within the bound."""
    time_s = version.run("correction fit ../picked.csv ../lab.csv -o correction")
    version.run("correction apply correction ../rest.csv -o corrected.csv")
    corrected = read_spectra(version.place / "corrected.csv")
    errors = colour_errors(corrected.reflectance, reference.select(corrected.names).reflectance)
    return time_s, errors.mean(), np.mean(errors <= corrected.uncertainty)


def correction_rows(versions, data):
    trials = []
    for measured, reference in real_pairs(data).values():
        picked = pick_samples(measured, 24)
        write_spectra("picked.csv", measured.select(picked))
        write_spectra("lab.csv", reference.select(picked))
        write_spectra("rest.csv", measured.select([n for n in measured.names if n not in picked]))
        trials.append([correction_trial(version, reference) for version in versions])
    times_s, errors, shares = np.transpose(trials, (2, 0, 1))
    case = f"correction fit on 24 samples, {len(trials)} real pairs"
    yield ratio_row(case, *np.median(times_s, axis=0), 5)
    yield error_row("  mean error on the other samples", *gmean(errors), 1)
    released, ours = shares.mean(axis=0).round(2)
    figures = f"{released:.0%}", f"{ours:.0%}", "", f">= {released:.0%}"
    yield Row("  share of them within the 90% bound", *figures, ours >= released)


def export_s(version, kind):
    """Each version reads records of its own making. Today's are longer, and fill more columns."""
    version.python(million.__file__, kind, "line")
    version.run("export line -o first.csv --last 100000")  # which caches the bytecode
    os.sync()
    time_s = version.run("export line -o all.csv")
    with (table := version.place / "all.csv").open("rb") as rows:
        assert sum(1 for _ in rows) > million.RECORDS
    table.unlink()
    shutil.rmtree(version.place / "line")
    return time_s


def export_rows(versions):
    for kind in million.KINDS:
        times_s = [export_s(version, kind) for version in versions]
        yield ratio_row(f"export of a million records as CSV: {kind}", *times_s, 4)


def study_rows(versions, data):
    """Mixtures of real spectra, under each of 16 LEDs, on a simulated colour camera."""
    real, random = samples(data, *TRAINING).reflectance, np.random.default_rng(0)
    shares = random.dirichlet(np.full(len(real), 0.01), 1000)
    chart = Spectra(tuple(map(str, range(len(shares)))), shares @ real)
    write_spectra("chart.csv", chart)
    write_responses("leds.csv", Imager.load(data, "modelled_16").capture_each_led(chart, random))
    times_s = [version.run("study ../leds.csv ../chart.csv -o study.html") for version in versions]
    case = "the default study of 16 lights on 1,000 samples"
    yield Row(case, *compared(*times_s), f"< {STUDY_S} s", times_s[1] < STUDY_S)


def rows():
    data = real_data().absolute()
    with tempfile.TemporaryDirectory() as place, chdir(place):
        versions = both_versions(place)
        yield from cold_rows(versions, data)
        yield from correction_rows(versions, data)
        yield from export_rows(versions)
        yield from study_rows(versions, data)
