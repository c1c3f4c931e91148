"""How fast a station can take parts, from cycles that it runs."""

import math
import time

import msgspec
import numpy as np

from spectragate.devices.head import QUIET_S
from spectragate.station.calibrating.travel import load_travel
from spectragate.station.station import Station

_CYCLES = 4


class Throughput(msgspec.Struct, frozen=True):
    cycle_ms: float  # from a trigger until the next can be taken
    host_ms: float  # to measure and judge a part
    parts_per_s: float
    belt_px_s: float  # at which the first region would leave the frame before the last light ends
    belt_m_s: float | None  # None until `travel` has measured the scale


def measure_throughput(station: Station) -> Throughput:
    """For the active model and the selected job."""
    head, camera = station.head, station.head.camera.info
    inspector = station.inspector_for(station.model(), station.selection.job)
    record, lit_s, host_s = inspector.calibration.record, math.inf, math.inf
    head.load(record.lights, record.exposures_us)
    for _ in range(_CYCLES):
        with head.shoot() as shot:
            started_s = time.perf_counter()
            inspector.inspect(shot, None)
            host_s = min(host_s, time.perf_counter() - started_s)
            first, last = shot.cycle.steps[0], shot.cycle.steps[-1]
            span_us = last.time_us + last.exposure_us - first.time_us
            lit_s = min(lit_s, (station.config.controller.settle_us + span_us) / 1e6)
            untimed = camera.timing == "software" or shot.frames[0].timestamp_us is None
    cycle_s = lit_s + camera.readout_us / 1e6 + QUIET_S * untimed

    travel = load_travel(station.folder, inspector.calibration.flat.size, station.config.belt)
    boxes = inspector.meter.photometer.boxes
    behind = boxes[:, :2].min(axis=0)
    ahead = (camera.width, camera.height) - (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    room_px, belt_m_s = float(min(*behind, *ahead)), None
    if travel is not None:
        along = np.array(travel.px_per_m)
        room_m = float((np.where(along > 0, ahead, behind) / np.abs(along).clip(1e-9)).min())
        room_px, belt_m_s = room_m * math.hypot(*along), round(room_m / lit_s, 3)
    rate = round(1 / max(cycle_s, host_s), 1)
    cycle_ms, host_ms = round(1e3 * cycle_s, 1), round(1e3 * host_s, 1)
    return Throughput(cycle_ms, host_ms, rate, round(room_px / lit_s), belt_m_s)
