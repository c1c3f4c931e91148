"""Standardizing: set the exposures, and take the dark and the white."""

import secrets
from datetime import UTC, datetime

import msgspec

from spectragate.devices.hardware import PLATE
from spectragate.devices.head import Head
from spectragate.errors import InputError
from spectragate.imaging.flatfield import WhiteAccumulator
from spectragate.imaging.levels import frame_level
from spectragate.imaging.pixels import PixelFormat
from spectragate.spectra.lights import Lights
from spectragate.station.calibration import Calibration, Record, dependencies
from spectragate.station.exposure import find_exposures
from spectragate.station.operations.operation import Operation, Progress, R
from spectragate.station.station import Station

_DARKS = 4
_WHITES = 4


class UnderLights(Operation[R], frozen=True, kw_only=True):
    """An operation under the active model's lights, these lights, or each LED alone."""

    fires = True

    lights: Lights | None = None
    each_led: bool = False

    def lights_on(self, station: Station) -> Lights:
        station.connect()
        if self.each_led and self.lights is not None:
            raise InputError("give either --each-led or --lights")
        if self.each_led:
            duty = min(1.0, station.head.controller.info.duty_budget)
            return Lights.each_led(station.config.controller.leds, duty)
        if self.lights is None and station.selection.model is None:
            raise InputError("the station has no model yet, so give --each-led or --lights FILE")
        return self.lights or station.lights_of(station.model())


class Standardized(msgspec.Struct, frozen=True):
    calibration: str
    exposures_us: dict[str, int]
    white_levels: dict[str, float]  # in the strongest colour, as a share of full scale


class Standardize(UnderLights[Standardized], frozen=True):
    """Make a calibration from the white plate, which must be in view."""

    command = "standardize"
    remote = True

    def perform(self, station: Station, progress: Progress) -> Standardized:
        lights, head = self.lights_on(station), station.head
        white = WhiteAccumulator(head.camera.info.pixel_format, lights.names)
        with station.hardware.presenting(PLATE):
            black = _take_darks(head, white)
            exposures_us = find_exposures(head, lights, station.config.exposure, black)
            _take_whites(head, white, progress)
        depends_on = dependencies(station.config, head)
        record = Record(secrets.token_hex(6), datetime.now(UTC), lights, exposures_us, depends_on)
        calibration = Calibration(record, white.finish())
        station.keep(calibration)
        station.reporter.event("info", "standardized", f"made the calibration {record.id}")
        levels = calibration.flat.brightest.max(axis=1).round(3).tolist()
        return Standardized(
            record.id,
            dict(zip(lights.names, exposures_us, strict=True)),
            dict(zip(lights.names, levels, strict=True)),
        )


def _take_darks(head: Head, white: WhiteAccumulator) -> float:
    """Returns the dark's level, as a share of full scale."""
    head.load_dark()
    for _ in range(_DARKS):
        with head.shoot() as shot:
            white.add_dark(shot.pixels[0], shot.exposures_us[0])
            black = frame_level(shot.pixels[0], PixelFormat.parse(head.camera.info.pixel_format))
    return black


def _take_whites(head: Head, white: WhiteAccumulator, progress: Progress) -> None:
    held_us = None  # the first cycle's stand for all, which differ by a microsecond or two
    for taken in range(_WHITES):
        with head.shoot() as shot:
            held_us = held_us or shot.exposures_us
            white.add(shot.pixels[1:], held_us[1:], shot.pixels[0], held_us[0])
        progress((taken + 1) / _WHITES)
