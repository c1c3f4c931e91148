"""The demo's encore: a line that keeps running, so that its console can be looked at."""

import itertools
import math
import time
from concurrent.futures import Future
from typing import Any

import numpy as np

from spectragate.cli.demo_verdicts import STANDARD
from spectragate.imaging.regions import Region
from spectragate.inspection.job import Job
from spectragate.simulator.hardware import SimulatedHardware
from spectragate.simulator.scenes import Part
from spectragate.station.line import Line
from spectragate.station.operations.operation import Operation
from spectragate.station.operations.running import NewJob, SelectJob, StartLot
from spectragate.station.operations.teach import Teach

_JOB = "cloth"
_PART_S = 0.5


def keep_running(line: Line, hardware: SimulatedHardware, running: Future[None]) -> None:
    """Send parts whose dye wanders, with a bad one now and then, until the line stops."""
    width, height = hardware.booth.size
    regions = tuple(
        Region(name, round((0.23 + 0.18 * place) * width), height // 4, width // 6, height // 2)
        for place, name in enumerate(["left", "centre", "right"])
    )
    sample = STANDARD if STANDARD in hardware.samples.names else hardware.samples.names[0]
    steps: list[Operation[Any]] = [NewJob(_JOB, Job(regions=regions)), SelectJob(_JOB)]
    for step in (*steps, Teach(sample, in_view=True), StartLot("4711")):
        line.requests.submit(step, lambda _: None).result()
    standard, chance = hardware.part(sample).reflectance, np.random.default_rng(0)
    for number in itertools.count(1):
        if running.done():
            break
        dye = 1 + 0.01 * math.sin(number / 9) + chance.normal(0, 0.003) - 0.07 * (number % 37 == 0)
        hardware.send(f"A{number:04}", Part(standard**dye))
        time.sleep(_PART_S)
    running.result()
