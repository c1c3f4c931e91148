"""Capturing: the responses of a chart's patches."""

from typing import Annotated

import msgspec
import numpy as np

from spectragate.devices.hardware import CHART
from spectragate.errors import InputError, some
from spectragate.imaging.photometer import Photometer
from spectragate.imaging.regions import Region
from spectragate.spectra.lights import Setup
from spectragate.spectra.tables import Responses
from spectragate.station.operations.operation import Progress
from spectragate.station.operations.standardize import UnderLights
from spectragate.station.station import Station


class Captured(msgspec.Struct, frozen=True):
    """A table of responses that can travel as JSON."""

    names: tuple[str, ...]
    channels: tuple[str, ...]
    values: list[list[float]]
    white: list[float]
    setup: Setup

    def responses(self) -> Responses:
        values, white = np.array(self.values), np.array(self.white)
        return Responses(self.names, self.channels, values, white, self.setup, "the capture")


class Capture(UnderLights[Captured], frozen=True):
    """Read the chart in view at these regions, as the mean of some cycles."""

    command = "capture"

    regions: tuple[Region, ...]
    cycles: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 4

    def perform(self, station: Station, progress: Progress) -> Captured:
        calibration = station.calibration(self.lights_on(station))
        record = calibration.record
        photometer = Photometer(calibration.flat, self.regions, station.config.white.tile_region)
        names = tuple(region.name for region in self.regions)
        total = np.zeros((len(names), len(photometer.channels)))
        station.head.load(record.lights, record.exposures_us)
        with station.hardware.presenting(CHART):
            for taken in range(self.cycles):
                with station.head.shoot() as shot:
                    readout = photometer.read(**shot.lit)
                if not readout.valid.all():
                    faults = zip(names, readout.flags, strict=True)
                    bad = (f"{name}: {' '.join(flags)}" for name, flags in faults if flags)
                    raise InputError(f"some regions cannot be read: {some(bad)}")
                total += readout.responses
                progress((taken + 1) / self.cycles)
        values, white = (total / self.cycles).tolist(), photometer.white_signal.tolist()
        return Captured(names, photometer.channels, values, white, station.setup(record.lights))
