"""From a cycle's frames to a judgement: live on the line, or later from saved frames."""

from dataclasses import dataclass, replace

import numpy as np

from spectragate.devices.head import LitFrames
from spectragate.imaging.cells import Cells
from spectragate.imaging.cycle import Cycle
from spectragate.imaging.defects import Defect, Survey
from spectragate.imaging.field import Field
from spectragate.imaging.flatfield import FlatField
from spectragate.imaging.meter import Meter, Reading
from spectragate.imaging.regions import Region
from spectragate.inspection.following import FollowingPhotometer
from spectragate.inspection.judge import Judge
from spectragate.inspection.judgement import Judgement
from spectragate.inspection.locating import Located, Locator
from spectragate.inspection.observation import Observation
from spectragate.inspection.surface import Surface, defects_of, with_defects, worth_searching
from spectragate.spectra.grid import Floats
from spectragate.station.calibrating.drift import Drift, Finding

NOT_LOCATED = "not_located"


@dataclass(frozen=True, eq=False)
class Examined:
    """It holds no frame."""

    reading: Reading
    seen: Observation
    judgement: Judgement
    drift: Finding
    located: Located | None
    surveys: tuple[Survey, ...] | None = None  # None unless the part was searched for defects

    @property
    def defects(self) -> tuple[Defect, ...] | None:
        return None if self.surveys is None else defects_of(self.surveys)


class Examiner:
    """One job on one flat field. It is warm once it is made."""

    def __init__(
        self, judge: Judge, flat: FlatField, tile: Region | None, drift: Drift | None
    ) -> None:
        self.judge, self._drift, job = judge, drift, judge.job
        self.meter = Meter.calibrated(
            *(judge.model, judge.regions, flat, tile, job.material),
            illuminant=job.illuminants[0],
            observer=job.observer,
        )
        self._flat = flat = self.meter.photometer.flat
        self.meter.photometer = FollowingPhotometer(flat, judge.regions, tile, job.highlights)
        self._locator = job.locate and Locator(job.locate)
        self._surface = job.defects and Surface(job.defects, judge.regions, flat.size)
        if job.locate or job.defects:
            _warm_maps(flat)

    def examine(
        self, frames: LitFrames, shifts: Floats | None = None, *, following: bool = True
    ) -> Examined:
        """`shifts` has a row for the ambient frame and one for each light.

        Unless `following`, the regions stay where the job has them, as for the empty belt.
        """
        cycle, meter, located = self._cycle(frames, shifts), self.meter, None
        locator = self._locator if following else None
        if locator and (located := locator.find(self._flat, cycle)):
            meter = meter.moved_to(located.boxes(meter.photometer.boxes))
        reading = meter.measure_cycle(cycle)
        drift = self._drift.check(reading.readout, frames) if self._drift else Finding(())
        reading = drift.applied_to(reading)
        if locator and not located and not drift.faults:
            reading = reading.voided((NOT_LOCATED,))
        seen = Observation.of(meter, reading.readout, drift.lightness_doubt(reading))
        judgement = self.judge.judge(reading.reflectance, reading.uncertainty, seen, reading.flags)
        found = Examined(reading, seen, judgement, drift, located)
        if not self._surface or not worth_searching(judgement):
            return found
        surveys = self._surface.search(meter.field_of(cycle, reading.readout), located)
        if surveys is None:
            return replace(found, judgement=judgement.rejected("invalid", "outside_frame"))
        judgement = with_defects(judgement, defects_of(surveys), meter.photometer.boxes)
        return replace(found, judgement=judgement, surveys=surveys)

    def field(self, frames: LitFrames, shifts: Floats | None, found: Examined) -> Field:
        """The whole field of frames that have been examined."""
        meter = self.meter
        if found.located:
            meter = meter.moved_to(found.located.boxes(meter.photometer.boxes))
        return meter.field_of(self._cycle(frames, shifts), found.reading.readout)

    def _cycle(self, frames: LitFrames, shifts: Floats | None) -> Cycle:
        if self._flat.timed:
            return self.meter.photometer.cycle(**frames, shifts=shifts)
        return self.meter.photometer.cycle(frames["frames"], ambient=frames["ambient"])


def _warm_maps(flat: FlatField) -> None:
    """The self-test sees an empty belt, and so would not reach the kernel that makes maps."""
    pixel_format, (height, width) = flat.pixel_format, flat.size
    blank = np.zeros((height, pixel_format.row_bytes(width)), np.uint8).view(pixel_format.dtype)
    cycle = flat.cycle([blank] * len(flat.lights), None, None, None, None)
    Cells(flat, cycle, np.ones(flat.brightest.size)).responses((0, 0, 1, 1))
