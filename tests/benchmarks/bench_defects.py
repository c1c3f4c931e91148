"""Planted stains on moving, textured parts in the simulated booth, with the default limits."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from spectragate.colorimetry.agreement import colour_errors
from spectragate.imaging.defects import DefectLimits
from spectragate.imaging.meter import Meter
from spectragate.models.training import train
from spectragate.simulator.booth import Booth
from spectragate.simulator.samples import belt_samples
from spectragate.simulator.scenes import Part, Stain, centred_region
from spectragate.simulator.settings import SimulatorSettings
from tests.benchmarks.booth_trial import Standardized, designed_for, training_chart
from tests.benchmarks.harness import Row

PARTS = 1000
TEXTURE = 0.05
AREA = centred_region("area", 160, 120, 160, 120)
SHIFTS = np.array([(0, 0), (6, 0)])


@dataclass
class Cut:
    """A part cut from a random place in a roll, so that no two have the same weave."""

    part: Part
    weave: np.ndarray

    def paint(self, size, time_us):
        brightness = np.roll(self.weave, int(self.part.offset[0]), axis=1)
        return replace(self.part.paint(size, time_us), brightness=brightness)


def stained(reflectance, rng):
    """A smooth tint, lighter or darker and of any hue, that is CIEDE2000 2 from the part."""
    tint = rng.normal(size=4) @ np.cos(np.outer(np.arange(4), np.linspace(0, np.pi, 31)))

    def tinted(amount):
        return reflectance * np.exp(amount * tint / np.abs(tint).max())

    return tinted(brentq(lambda amount: colour_errors(tinted(amount), reflectance) - 2, 0, 10))


def trials(texture=TEXTURE, parts=PARTS):
    """For each part: its field when clean, its field when stained, and the stain's centre."""
    booth, rng = Booth(SimulatorSettings()), np.random.default_rng(1)
    station, chart = Standardized(booth, designed_for(booth, 2)), training_chart()
    model = train(station.capture(chart), chart.reference)
    meter = Meter.calibrated(model, [booth.part_region], station.flat, booth.tile)
    colours = belt_samples(booth.settings).reflectance
    roll = Part(colours[0], texture=texture).paint((4000, 4000), 0).brightness[800:3200, 800:3200]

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


def holds(defect, x, y):
    return 0 <= x - defect.x <= defect.width and 0 <= y - defect.y <= defect.height


def rows():
    found = alarms = 0
    for clean, marked, centre in trials():
        alarms += bool(clean.defects(DefectLimits(), AREA))
        found += any(holds(defect, *centre) for defect in marked.defects(DefectLimits(), AREA))
    case = f"stains of CIEDE2000 2, 24 pixels across, found on {PARTS} parts"
    yield Row(case, "", f"{found / PARTS:.1%}", "", ">= 99%", found >= 0.99 * PARTS)
    case = f"false alarms on {PARTS} clean parts with {TEXTURE:.0%} texture"
    yield Row(case, "", f"{alarms / PARTS:.1%}", "", "< 1%", alarms < 0.01 * PARTS)
