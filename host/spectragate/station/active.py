"""The active job: all that decides a part's verdict, checked once and never changed."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from spectragate.calibration.calibration import Calibration
from spectragate.calibration.drift import DriftMonitor
from spectragate.calibration.references import References, drift_at_rest, witnesses_of
from spectragate.calibration.travel import load_travel
from spectragate.contract.alarms import Alarm, AlarmCode, as_alarm
from spectragate.contract.config import BeltSettings, Config
from spectragate.contract.messages import UNTOLD, Measurement, PartState, RegionResult, now
from spectragate.contract.regions import Region
from spectragate.contract.results import Selection, Travel
from spectragate.devices.controller.events import Cycle
from spectragate.devices.head import Shot
from spectragate.errors import InputError, some
from spectragate.imaging.frames import FrameSet
from spectragate.imaging.regions import boxes_of
from spectragate.inspection.inspector import Inspection, Inspector
from spectragate.inspection.job import Job
from spectragate.inspection.judge import Judge
from spectragate.inspection.observation import NO_REACH, Circumstances, Reach
from spectragate.inspection.outlook import outlook
from spectragate.inspection.results import deciding_of, reasons_of, region_results, sorting_of
from spectragate.inspection.standards import OutdatedStandardError
from spectragate.models.model import Model
from spectragate.spectra.grid import Floats
from spectragate.station.instrument import Instrument
from spectragate.station.store.folder import setting_aside
from spectragate.station.store.job_history import job_in_force
from spectragate.station.store.reach import ReachRecord
from spectragate.station.store.references import (
    belt_history,
    taught_for,
    taught_history,
    thermochromism_of,
)

_NO_TRAVEL = Alarm(
    AlarmCode.NO_TRAVEL, "regions cannot follow moving parts yet; run `spectragate travel`"
)
_OTHER_LEDS_NM = 1.5  # adds about 0.5 to a typical colour's uncertainty
_OTHER_LEDS = Alarm(
    AlarmCode.MODEL_UNTESTED,
    "the LEDs have changed since the model was fitted to them, so bounds are wider; unless the "
    "head was hot when it was standardized, run `spectragate model adapt --chart`",
    "warning",
)


@dataclass(frozen=True, eq=False)
class ActiveJob:
    """One revision of a job with its standard, belt, model and calibration. `activate` makes it.

    A change to any of them makes a new one. The lot and a pause lie outside it. Only its `readings`
    follow the parts.
    """

    name: str
    inspector: Inspector
    calibration: Calibration
    belt: BeltSettings
    travel: Travel | None
    readings: ReachRecord
    alarms_at: Callable[[Reach], tuple[Alarm, ...]]
    fault: str | None  # why every part is invalid, if it is
    blank: Measurement  # with all that its measurements have in common

    @property
    def judge(self) -> Judge:
        return self.inspector.judge

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        """What is amiss, though parts can be taken."""
        return self.alarms_at(self.readings.felt)

    def inspect(self, frames: FrameSet, monitor: DriftMonitor) -> Inspection:
        """Judge a part as the line does, allowing for the readings of the job's earlier parts."""
        return self.inspector.inspect(frames, monitor, reach=self.readings.reach)

    def frames_of(self, shot: Shot, state: PartState = UNTOLD) -> FrameSet:
        """A shot's frames.

        If regions follow the part, they come with how far it had moved in each.
        """
        shifts = None
        if self.travel is not None:
            shifts = np.outer(travelled_m(self.belt, shot.cycle), self.travel.px_per_m)
        frames = shot.frame_set(self.inspector.flat, shifts)
        return frames if state == UNTOLD else dataclasses.replace(frames, state=state)

    def measurement(self, found: Inspection | str, **about: Any) -> Measurement:
        """The record of an inspection, or of the fault that prevented one."""
        if isinstance(found, str):
            invalid = partial(RegionResult, verdict="invalid", flags=(found,))
            regions = tuple(invalid(name=region.name) for region in self.judge.regions)
            return replace(self.blank, time=now(), reasons=(found,), regions=regions, **about)
        regions = tuple(region_results(self.judge, found.reading, found.judgement))
        return replace(
            self.blank,
            time=now(),
            verdict=found.judgement.verdict,
            reasons=reasons_of(found.judgement, regions),
            deciding=deciding_of(self.judge, found.judgement),
            regions=regions,
            pose=found.located and found.located.pose,
            defects=found.defects,
            **sorting_of(self.judge.job, found.judgement),
            **about,
        )


def activate(
    instrument: Instrument,
    model: Model,
    selection: Selection,
    *,
    judging: bool = True,
    material: bool = True,
) -> ActiveJob:
    """Check and put together all that a selection names, or raise `NotReadyError`.

    Unless `judging`, the job has no standard and its parts are only measured. Unless `material`,
    they are measured with no correction.
    """
    folder, config, name = instrument.folder, instrument.config, selection.job
    with as_alarm(AlarmCode.BAD_MODEL):
        calibration = instrument.calibration_for(model)
    size, travel, alarms = calibration.flat.size, None, []
    if config.belt.moves:
        with as_alarm(AlarmCode.BAD_TRAVEL):
            travel = load_travel(folder.travel, size, config.belt)
    with as_alarm(AlarmCode.BAD_JOB), setting_aside(folder):
        job = job_in_force(folder, selection, name)
        job = job if material else replace(job, material=None)
        regions = check_job(job, config, size)
        standard_revision, taught = (
            taught_history(folder, name).current() if judging else (None, ())
        )
        belt_revision, belt = belt_history(folder).current()
        cooling = thermochromism_of(folder, job.material)
        try:
            judged = job if judging else job.without_standards()
            judge = Judge(
                model, judged, regions, taught_for(taught or (), model.setup), belt, cooling
            )
        except OutdatedStandardError as error:
            judge = Judge(model, job, regions, thermochromism=cooling)
            alarms.append(Alarm(AlarmCode.STANDARD_OUTDATED, str(error)))
        inspector = Inspector(
            judge, calibration.flat, config.white.tile_region, witnesses_of(config.white, size)
        )
    if travel or job.locate:
        _ = calibration.flat.quick_sums  # now, so that the first part does not wait for them
    # Regions that stay put would see another spot of a moving part under each light.
    adrift = config.belt.moves and not travel and config.controller.trigger == "sensor"
    standard = judge.standard
    blank = Measurement(
        station=config.name,
        simulated=instrument.hardware.simulated,
        time="",
        gated=config.gated,
        job=name,
        job_revision=selection.job_revision,
        standard=None if standard is None else standard.name,
        standard_revision=None if standard is None else job.standard_revision or standard_revision,
        belt_revision=belt_revision if standard is not None and job.check_belt else None,
        material=job.material,
        model=model.id,
        adaptation_revision=model.adaptation_revision,
        calibration=calibration.record.id,
        illuminant=job.illuminants[0],
        observer=job.observer,
        formula=job.difference.label,
        tolerance=None if standard is None else float(job.tolerance),
        verdict="invalid",
    )
    alarms += [*_belt_alarms(judge), *[_NO_TRAVEL] * adrift]
    alarms += _advice(judge, config, calibration)
    fault = _NO_TRAVEL.code if adrift else None
    readings, resting = ReachRecord(folder, name, judge), at_rest(instrument, model)

    @lru_cache(1)
    def alarms_at(reach: Reach) -> tuple[Alarm, ...]:
        why = standard and outlook(judge, resting._replace(reach=reach)).seldom_passes
        return (*alarms, Alarm(AlarmCode.SELDOM_PASSES, why, "warning")) if why else tuple(alarms)

    alarms_at(readings.felt)  # now, so that the first part does not wait for it
    return ActiveJob(
        name, inspector, calibration, config.belt, travel, readings, alarms_at, fault, blank
    )


def check_job(job: Job, config: Config, size: tuple[int, int] | None) -> tuple[Region, ...]:
    """Give a job's regions, and refuse them if they lie on the tile or outside the frame.

    `size` is the frame's height and width, or None if that is unknown.
    """
    height, width = size or (0, 0)
    regions = job.regions_in(width, height)
    if size is not None:
        boxes_of(regions, size)
        boxes_of(job.defects.areas if job.defects else (), size)
    tile = config.white.tile_region
    if on_tile := [region.name for region in regions if tile and region.overlaps(tile)]:
        raise InputError(
            f"the region {some(on_tile)} lies on `white.tile`, which looks the same whatever part "
            "comes; move it"
        )
    return regions


def travelled_m(belt: BeltSettings, cycle: Cycle) -> Floats:
    """How far the part has come from its trigger by the middle of each exposure."""
    span_us = cycle.steps[-1].time_us - cycle.trigger_us
    counts_per_us = (cycle.steps[-1].encoder - cycle.trigger_encoder) / max(span_us, 1)
    return np.array(
        [
            belt.distance_m(
                step.time_us + step.exposure_us / 2 - cycle.trigger_us,
                step.encoder + counts_per_us * step.exposure_us / 2 - cycle.trigger_encoder,
            )
            for step in cycle.steps
        ]
    )


def at_rest(instrument: Instrument, model: Model, reach: Reach = NO_REACH) -> Circumstances:
    """The circumstances of a part on a station where nothing has drifted."""
    drift = drift_at_rest(instrument.config.white)
    booth = instrument.characterization() if model.setup.corrected else None
    return Circumstances(
        characterized=booth is not None,
        light_per_mm=booth.mean_per_mm if booth else None,
        since_first=drift,
        since_taught=drift,
        reach=reach,
    )


def doubts_on(model: Model, references: References) -> list[Alarm]:
    """Why a model may not suit this head as it is now."""
    if (transfer := model.transfer) and transfer.warning:
        return [Alarm(AlarmCode.MODEL_UNTESTED, transfer.warning, "warning")]
    return [_OTHER_LEDS] if references.drift_when_standardized.shift_nm > _OTHER_LEDS_NM else []


def _advice(judge: Judge, config: Config, calibration: Calibration) -> list[Alarm]:
    advice = doubts_on(judge.model, References(config, calibration))
    if calibration.record.room is None:
        what = "has changed since it was" if calibration.flat.optics else "is not"
        how = "characterize" if calibration.flat.optics else "commission"
        message = f"the booth {what} characterized, so bounds are wider; run `spectragate {how}`"
        advice.append(Alarm(AlarmCode.NOT_CHARACTERIZED, message, "warning"))
    return advice


def _belt_alarms(judge: Judge) -> list[Alarm]:
    if judge.lacks_belt:
        how = "clear the belt and run `spectragate teach --belt`"
        return [
            Alarm(
                AlarmCode.BELT_UNKNOWN, f"no part passes until it can be told from the belt; {how}"
            )
        ]
    if alike := judge.regions_like_belt():
        how = "use a belt of another colour"
        return [
            Alarm(AlarmCode.BELT_ALIKE, f"in {some(alike)} good parts look like the belt; {how}")
        ]
    return []
