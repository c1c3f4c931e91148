"""Planted stains on moving, textured parts in the simulated booth, with the default limits."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from spectragate.imaging.defects import DefectLimits
from spectragate.imaging.meter import Meter
from spectragate.models.training import train
from spectragate.simulator.booth import Booth
from spectragate.simulator.samples import belt_samples
from spectragate.simulator.scenes import Part, Stain, centred_region
from spectragate.simulator.settings import SimulatorSettings
from tests.benchmarks.booth_trial import Standardized, designed_for, training_chart
from tests.benchmarks.harness import Row
from tests.rig.bench import running
from tests.rig.stains import TEXTURE, Cut, holds, roll_of_cloth, stained, through_a_job
from tests.rig.trials import designed

PARTS = 1000
AREA = centred_region("area", 160, 120, 160, 120)
SHIFTS = np.array([(0, 0), (6, 0)])


def trials(texture=TEXTURE, parts=PARTS):
    """For each part: its field when clean, its field when stained, and the stain's centre."""
    booth, rng = Booth(SimulatorSettings()), np.random.default_rng(1)
    station, chart = Standardized(booth, designed_for(booth, 2)), training_chart()
    model = train(station.capture(chart), chart.reference)
    meter = Meter.calibrated(model, [booth.part_region], station.flat, booth.tile)
    colours = belt_samples(booth.settings).reflectance
    roll = roll_of_cloth(texture)

    def field(part, weave):
        steps = zip(SHIFTS, station.duties, station.exposures_us, strict=True)
        frames = [booth.render(Cut(replace(part, offset=at), weave), *step) for at, *step in steps]
        ambient_us = max(station.exposures_us)
        ambient = booth.render(Cut(part, weave), 0 * station.duties[0], ambient_us)
        return meter.field(frames, ambient, SHIFTS, ambient_us=ambient_us)

    for number in range(parts):
        colour, (top, left) = colours[number % len(colours)], rng.integers(0, 2000, 2)
        weave, (x, y) = roll[top : top + 240, left : left + 320], rng.uniform(-1, 1, 2) * (68, 48)
        stain = Stain(stained(colour, rng), x, y, radius=12)
        yield (
            field(Part(colour), weave),
            field(Part(colour, stain=stain), weave),
            (160 + x, 120 + y),
        )


def station_rows():
    """Parts arrive shifted and turned, are located, and are searched all over."""
    with TemporaryDirectory() as scratch, running(designed(Path(scratch), {})) as bench:
        colours = bench.hardware.samples.reflectance
        pairs = list(through_a_job(bench, colours, PARTS // len(colours)))
    failed = [m.verdict == "fail" and any(holds(d, *at) for d in m.defects) for _, m, at in pairs]
    alarms = [clean.defects != () for clean, _, _ in pairs]  # or the part was never searched
    case = f"the same through a station's job, on {len(pairs)} shifted and turned parts"
    yield Row(case, "", f"{np.mean(failed):.1%}", "", ">= 99%", np.mean(failed) >= 0.99)
    case = f"false alarms, or parts not located, among {len(pairs)} clean ones"
    yield Row(case, "", f"{np.mean(alarms):.1%}", "", "< 1%", np.mean(alarms) < 0.01)


def rows():
    found = alarms = 0
    for clean, marked, centre in trials():
        alarms += bool(clean.defects(DefectLimits(), AREA))
        found += any(holds(defect, *centre) for defect in marked.defects(DefectLimits(), AREA))
    case = f"stains of CIEDE2000 2, 24 pixels across, found on {PARTS} parts"
    yield Row(case, "", f"{found / PARTS:.1%}", "", ">= 99%", found >= 0.99 * PARTS)
    case = f"false alarms on {PARTS} clean parts with {TEXTURE:.0%} texture"
    yield Row(case, "", f"{alarms / PARTS:.1%}", "", "< 1%", alarms < 0.01 * PARTS)
    yield from station_rows()
