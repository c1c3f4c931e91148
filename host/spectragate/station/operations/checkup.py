"""The checks of `doctor`. Each says what it found or, if it fails, how to mend it."""

import math
import shutil
import time
from collections.abc import Callable
from typing import Literal

import msgspec
import numpy as np

from spectragate.calibration.drift import DriftMonitor
from spectragate.calibration.findings import findings
from spectragate.calibration.leds import UNSEEN, faded_leds
from spectragate.calibration.travel import load_travel
from spectragate.contract.alarms import NotReadyError
from spectragate.contract.regions import Region
from spectragate.devices.camera.gige import receive_buffer_advice
from spectragate.devices.controller import limits
from spectragate.devices.hardware import BELT, PLATE
from spectragate.devices.head import QUIET_S
from spectragate.errors import InputError, SpectragateError, some
from spectragate.inspection.job import centre_region
from spectragate.spectra.grid import Floats
from spectragate.station.active import activate, doubts_on
from spectragate.station.exposure import (
    dark_level,
    find_exposures,
    read_led_signals,
    region_signals,
    search_exposures,
)
from spectragate.station.operations.registry import Context

Outcome = Literal["ok", "warning", "failed", "skipped"]
Found = tuple[Outcome, str]

_CYCLES = 4
_EXPOSURE_SHARES = (1, 0.7, 0.45, 0.25, 0.12)
_MOST_NONLINEARITY = 0.01  # of the white's signal: about 0.5 in L* on a middle grey
_USUAL_OFFSET_US = 100.0
_LEAST_FREE_BYTES, _AMPLE_FREE_BYTES = 100e6, 1e9


class Check(msgspec.Struct, frozen=True):
    name: str
    outcome: Outcome
    message: str


def checked(name: str, check: Callable[[], Found]) -> Check:
    try:
        return Check(name, *check())
    except (SpectragateError, OSError) as error:
        return Check(name, "failed", str(error))


def camera(context: Context) -> Found:
    context.instrument.head.connect("camera")
    info = context.instrument.head.camera.info
    frames = f"{info.width} x {info.height} {info.pixel_format}"
    found = f"{info.type} {info.serial}, {frames}, {info.timing} timing"
    if info.packet_size is not None:
        found += f", packets of {info.packet_size} bytes"
    advice = receive_buffer_advice(info)
    return ("warning", f"{found}; {advice}") if advice else ("ok", found)


def controller(context: Context) -> Found:
    context.instrument.head.connect("controller")
    info = context.instrument.head.controller.info
    return "ok", f"firmware {info.firmware}, duty budget {info.duty_budget:g}"


def trigger(context: Context) -> Found:
    head = context.instrument.head
    head.load(context.instrument.all_leds(), [head.exposure_range_us()[0]])
    with head.shoot() as shot:
        timed = shot.frames[0].timestamp_us is not None
    if head.camera.info.timing == "software":
        return "ok", "each software trigger gave one frame"
    if not timed:
        return "warning", "frames carry no timestamps, so parts must come well apart"
    return "ok", "each pulse gave one frame, on time"


def linearity(context: Context) -> Found:
    head, lights = context.instrument.head, context.instrument.all_leds()
    region = _white_place(context)
    step_us, shortest_us = head.controller.info.pwm_period_us, head.exposure_range_us()[0]
    times_us, signals = [], []
    with context.instrument.showing(PLATE):
        black = dark_level(head)
        (full_us,) = find_exposures(head, lights, context.config.exposure, black, [region])
        for share in _EXPOSURE_SHARES:
            head.load(lights, [max(shortest_us, round(share * full_us / step_us) * step_us)])
            with head.shoot() as shot:
                times_us.append(shot.exposures_us[1])
                signals.append(region_signals(head, shot, region).max())
    if min(times_us) > max(times_us) / 2:
        return "warning", "even the shortest exposure is too bright to try it; close the aperture"
    offsets_us, known = (0.0, _USUAL_OFFSET_US), 0.0
    if (booth := context.instrument.characterization()) is not None:
        offsets_us = booth.optics.exposure_offset_us, booth.optics.exposure_offset_us
        known = booth.nonlinearity + 2 * booth.room.flicker * booth.room.level_per_us * full_us
    error = nonlinearity(np.array(times_us), np.array(signals), offsets_us)
    if error > _MOST_NONLINEARITY + known:
        return "failed", (
            f"the signal strays {error:.1%} from proportion to the exposure; turn off gamma and "
            "look-up tables, raise `camera.black_level` or `controller.settle_us`, or set "
            "`exposure.mains_hz`"
        )
    return "ok", f"within {error:.2%} of proportion, from {min(times_us):g} to {max(times_us):g} us"


def nonlinearity(
    times_us: Floats, signals: Floats, offsets_us: tuple[float, float] = (0, 0)
) -> float:
    """The farthest signal from proportion to the exposure, as a share of the strongest.

    An exposure may outlast its pulse by any time between the two `offsets_us`.
    """
    slope, intercept = np.polyfit(times_us, signals, 1)
    spans_us = times_us + np.clip(intercept / max(slope, 1e-12), *offsets_us)
    slope = signals @ spans_us / (spans_us @ spans_us)
    return float(np.abs(signals - slope * spans_us).max() / signals.max())


def leds(context: Context) -> Found:
    head, lights = context.instrument.head, context.instrument.each_led()
    region = _white_place(context)
    with context.instrument.showing(PLATE):
        found = search_exposures(head, lights, context.config.exposure, dark_level(head), [region])
        head.load(lights, [max(found.times_us)] * len(lights.names))
        with head.shoot() as shot:
            signals = region_signals(head, shot, region).max(axis=1)
        faded = _faded(context, region)
    if dark := [i for i, signal in enumerate(signals) if signal < 10 * UNSEEN]:
        names = (f"{lights.names[channel]} on GPIO {channel}" for channel in dark)
        return "failed", f"no light from {some(names, 16)}; check the LED, its driver and its wire"
    if faded:
        return "failed", f"{some(faded)} has faded; mend it, or commission the station again"
    return "ok", f"each of the {len(signals)} gives light"


def calibration(context: Context) -> Found:
    if context.selector.selection.model is None:
        return "warning", "the station has no model yet; run `spectragate commission`"
    model, white = context.selector.model(), context.config.white
    held = context.instrument.calibration_for(model)
    drift = DriftMonitor(context.config, held)
    for frames in context.instrument.frames_in_view(held, BELT if white.tile else PLATE, 1):
        drift.check(
            drift.photometer([centre_region(context.instrument.view_size)]).read_cycle(frames)
        ).refuse_faults()
    doubts = [alarm.message for alarm in (*drift.alarms, *doubts_on(model, drift.references))]
    if white.tile is None:
        doubts.append("with no `white.tile`, drift is not corrected, and widens every bound")
    elif white.witness is None:
        doubts.append("with no `white.witness`, dimmer LEDs widen the uncertainty as dirt would")
    elif not drift.references.witnessed:
        doubts.append("the witness is not learnt; standardize, and run `spectragate teach --belt`")
    age = f"{held.record.id} is {held.age_s / 3600:.1f} h old"
    return "warning" if doubts else "ok", "; ".join([age, *doubts])


def booth(context: Context) -> list[Check]:
    """The checks that tell what the last characterization found."""
    if (found := context.instrument.characterization()) is None:
        return [Check("booth", "warning", "it is not characterized; run `spectragate commission`")]
    checks = [
        Check(name, "warning", f"{result}; {advice}") if advice else Check(name, "ok", result)
        for name, result, advice in findings(found)
    ]
    instrument = context.instrument
    if instrument.head.connected("camera") and not found.holds_for(
        instrument.camera_dependencies()
    ):
        message = "the camera's settings have changed; run `spectragate characterize`"
        checks.append(Check("booth", "warning", message))
    return checks


def disk(context: Context) -> Found:
    free = shutil.disk_usage(context.folder.state).free
    if free > _AMPLE_FREE_BYTES:
        return "ok", f"{free / 1e9:.1f} GB free"
    outcome: Outcome = "warning" if free > _LEAST_FREE_BYTES else "failed"
    return outcome, f"only {free / 1e6:.0f} MB free; make room, or the journal will stop the line"


def _faded(context: Context, region: Region) -> list[str]:
    try:
        held = context.instrument.calibration_for(context.selector.model())
    except (NotReadyError, InputError):
        return []  # the calibration's own check says why
    record, lights = held.record, held.record.lights
    now = read_led_signals(
        context.instrument.head,
        lights,
        record.exposures_us,
        region,
        held.flat.brightest,
        record.room,
    )
    return faded_leds(lights, now, record.first.leds)


def _white_place(context: Context) -> Region:
    """The tile's region or, with no tile, the middle of the view, where the plate must then lie."""
    return context.config.white.tile_region or centre_region(context.instrument.view_size)


class Throughput(msgspec.Struct, frozen=True):
    cycle_ms: float  # from a trigger until the next can be taken
    host_ms: float  # to measure and judge a part
    parts_per_s: float
    belt_px_s: float  # at which the first region would leave the frame before the last light ends
    belt_m_s: float | None  # None until `travel` has measured the scale


def measure_throughput(context: Context) -> Throughput:
    """Run some cycles under the active model and the selected job, and time them."""
    head, camera = context.instrument.head, context.instrument.head.camera.info
    job = activate(context.instrument, context.selector.model(), context.selector.selection)
    monitor = DriftMonitor(context.config, job.calibration)
    record, settings = job.calibration.record, context.config.controller
    lit_s = pitch_s = host_s = math.inf
    head.load(record.lights, record.exposures_us)
    for _ in range(_CYCLES):
        with head.shoot() as shot:
            started_s = time.perf_counter()
            job.measurement(job.inspect(job.frames_of(shot), monitor))
            host_s = min(host_s, time.perf_counter() - started_s)
            lit_s = min(lit_s, limits.lit_s(shot.cycle, settings.settle_us))
            times_us = settings.settle_us, camera.readout_us
            pitch_s = min(pitch_s, limits.shortest_pitch_s(shot.cycle, *times_us, settings.gate))
            untimed = camera.timing == "software" or shot.frames[0].timestamp_us is None
    cycle_s = lit_s + camera.readout_us / 1e6 + QUIET_S * untimed

    travel = load_travel(context.folder.travel, job.calibration.flat.size, context.config.belt)
    boxes = job.inspector.meter.photometer.boxes
    behind = boxes[:, :2].min(axis=0)
    ahead = (camera.width, camera.height) - (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    room_px, belt_m_s = float(min(*behind, *ahead)), None
    if travel is not None:
        along = np.array(travel.px_per_m)
        room_m = float((np.where(along > 0, ahead, behind) / np.abs(along).clip(1e-9)).min())
        room_px, belt_m_s = room_m * math.hypot(*along), round(room_m / lit_s, 3)
        if counts_per_m := context.config.belt.counts_per_m:
            belt_m_s = min(belt_m_s, round(limits.FASTEST_COUNTS_PER_S / counts_per_m, 3))
    rate = round(1 / max(cycle_s, pitch_s, host_s), 1)
    cycle_ms, host_ms = round(1e3 * cycle_s, 1), round(1e3 * host_s, 1)
    return Throughput(cycle_ms, host_ms, rate, round(room_px / lit_s), belt_m_s)
