"""From one cycle's frames to a judged part: live on the line, or later from saved frames."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectragate.calibration.drift import DriftFinding, DriftMonitor
from spectragate.calibration.reference_state import ReferenceState
from spectragate.contract.regions import Defect, Region
from spectragate.errors import InputError
from spectragate.imaging.defects import Survey
from spectragate.imaging.field import Field
from spectragate.imaging.flatfield import FlatField
from spectragate.imaging.frames import FrameSet
from spectragate.imaging.kernels.cells import Cells
from spectragate.imaging.meter import Meter, Reading
from spectragate.imaging.photometer import Photometer, Readout
from spectragate.inspection.budget import total
from spectragate.inspection.judge import Judge
from spectragate.inspection.judgement import Judgement
from spectragate.inspection.locating import Located, Locator
from spectragate.inspection.observation import NO_REACH, Circumstances, Observation, Reach
from spectragate.inspection.standards import TaughtStandard
from spectragate.inspection.surface import Surface, defects_of, with_defects, worth_searching
from spectragate.spectra.grid import Floats
from spectragate.spectra.tables import positions

NOT_LOCATED = "not_located"
_FAINT = 0.005  # of a response


@dataclass(frozen=True, eq=False)
class Inspection:
    """The result of inspecting one part. It keeps no frame, so it is cheap to store."""

    reading: Reading
    seen: Observation
    judgement: Judgement
    drift: DriftFinding
    located: Located | None
    surveys: tuple[Survey, ...] | None = None  # None unless the part was searched for defects

    @property
    def defects(self) -> tuple[Defect, ...] | None:
        return None if self.surveys is None else defects_of(self.surveys)


class Inspector:
    """Inspects parts for one job on one flat field. It remembers nothing from part to part.

    Its kernels are compiled when it is made, so that the first part does not wait for them.
    """

    def __init__(
        self, judge: Judge, flat: FlatField, tile: Region | None, witnesses: Sequence[Region] = ()
    ) -> None:
        self.judge, job = judge, judge.job
        self.meter = Meter.calibrated(
            judge.model,
            judge.regions,
            flat,
            tile,
            job.material,
            highlights=job.highlights,
            illuminant=job.illuminants[0],
            observer=job.observer,
            witnesses=witnesses,
        )
        self.flat = self.meter.photometer.flat
        self._light_when_taught = None if judge.taught is None else self._light_of(judge.taught)
        self._locator = job.locate and Locator(job.locate)
        self._surface = job.defects and Surface(job.defects, judge.regions, flat.size)
        if job.locate or job.defects:
            _warm_maps(self.flat)

    def inspect(
        self,
        frames: FrameSet,
        monitor: DriftMonitor | None,
        *,
        locating: bool = True,
        reach: Reach = NO_REACH,
    ) -> Inspection:
        """Measure and judge a part. Unless `locating`, the regions stay where the job has them.

        `reach` is how far earlier parts were told to lie from the standard.
        """
        locator = self._locator if locating else None
        located = locator.find(self.flat, frames) if locator else None
        meter = self._meter_on(located)
        reading = self._measure(meter, frames)
        drift = monitor.check(reading.readout) if monitor else DriftFinding(())
        if drift.faults:
            reading = reading.voided(tuple(alarm.code for alarm in drift.faults))
        elif locator and not located:
            reading = reading.voided((NOT_LOCATED,))
        circumstances = self._circumstances(reading.readout, frames, monitor, drift)._replace(
            reach=reach
        )
        seen = Observation.of(meter, reading.readout, circumstances)
        judgement = self.judge.judge(reading.reflectance, reading.uncertainty, seen, reading.flags)
        reading = replace(reading, uncertainty=total(judgement.terms.colour))
        found = Inspection(reading, seen, judgement, drift, located)
        if not self._surface or not worth_searching(judgement):
            return found
        surveys = self._surface.search(meter.field_of(frames, reading.readout), located)
        if surveys is None:
            return replace(found, judgement=judgement.rejected("invalid", "outside_frame"))
        judgement = with_defects(judgement, defects_of(surveys), meter.photometer.boxes)
        return replace(found, judgement=judgement, surveys=surveys)

    def field(self, frames: FrameSet, found: Inspection) -> Field:
        """The whole field of frames that have been inspected, corrected as their regions were."""
        cooled = partial(self.judge.at_lab_temperature, state=frames.state)
        return self._meter_on(found.located).field_of(frames, found.reading.readout, cooled)

    def _measure(self, meter: Meter, frames: FrameSet) -> Reading:
        """Measure a part.

        If its height and temperature are known, the reading is corrected to the plate's height and
        the lab's temperature.
        """
        height_mm = self.judge.assumed(frames.state).height_mm if meter.light_per_mm else None
        reading = meter.measure_cycle(frames, height_mm or 0.0)
        reflectance = self.judge.at_lab_temperature(reading.reflectance, frames.state)
        if reflectance is reading.reflectance:
            return reading
        return replace(reading, reflectance=reflectance, lab=meter.lab_of(reflectance))

    def _circumstances(
        self, readout: Readout, frames: FrameSet, monitor: DriftMonitor | None, found: DriftFinding
    ) -> Circumstances:
        room, stray, black = readout.corrections
        known = Circumstances(frames.state, self.flat.optics is not None, self.meter.light_per_mm)
        if monitor is None or found.state is None:
            return known._replace(stray=stray.mean(axis=1), black=black.mean(axis=1))
        references, since_taught = monitor.references, found.drift
        if self.judge.taught is not None and self._light_when_taught is not None:
            levels = self.judge.taught.levels or references.baseline.levels
            then = ReferenceState(self._light_when_taught, levels)
            since_taught = references.drift(found.state, then)
        weights = references.weights
        swing = np.abs(room * references.unsteadiness @ weights)
        return known._replace(
            characterized=monitor.calibration.record.room is not None,
            since_first=found.drift,
            since_taught=since_taught,
            levels=found.state.levels,
            room=swing / (np.abs(readout.responses @ weights) + _FAINT),
            stray=stray @ weights,
            black=black @ weights,
        )

    def _light_of(self, taught: TaughtStandard) -> Floats:
        """The light under which a standard was taught, as it would read over the whole view."""
        light, rates = np.array(self.flat.white_rates), self.flat.white_rates
        with suppress(InputError):  # the frame has shrunk since
            rates = Photometer(self.flat, taught.regions).white_signal
        columns = positions(taught.channels, self.meter.photometer.channels, "the frames")
        light[columns] *= taught.light / rates[columns]
        return light

    def _meter_on(self, located: Located | None) -> Meter:
        if located is None:
            return self.meter
        return self.meter.moved_to(located.boxes(self.meter.photometer.boxes))


def _warm_maps(flat: FlatField) -> None:
    """The self-test sees an empty belt, and so would not reach the kernel that makes maps."""
    pixel_format, (height, width) = flat.pixel_format, flat.size
    blank = np.zeros((height, pixel_format.row_bytes(width)), np.uint8).view(pixel_format.dtype)
    frames = flat.frame_set([blank] * len(flat.lights))
    Cells(flat, frames, np.ones(flat.brightest.size)).responses((0, 0, 1, 1))
