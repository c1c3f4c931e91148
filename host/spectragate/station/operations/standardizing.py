"""Standardizing on the white plate, which makes a calibration."""

import dataclasses
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import astuple, replace

from spectragate.calibration.calibration import (
    Baseline,
    Calibration,
    CalibrationRecord,
    load_calibration,
)
from spectragate.calibration.leds import faded_leds, in_old_colours
from spectragate.calibration.plate import read_plate, refuse_change, refuse_unlike_tile
from spectragate.calibration.references import References
from spectragate.contract.changes import Change
from spectragate.contract.commands import LightsCommand, Progress, Standardize
from spectragate.contract.results import Standardized
from spectragate.devices.hardware import PLATE
from spectragate.devices.head import Head
from spectragate.errors import InputError, some
from spectragate.imaging.flatfield import FlatField, WhiteAccumulator
from spectragate.inspection.job import centre_region
from spectragate.spectra.lights import Lights
from spectragate.spectra.optics import Optics
from spectragate.station.exposure import dark_level, find_exposures, read_led_signals
from spectragate.station.operations.registry import Context, operation
from spectragate.station.store.folder import Folder
from spectragate.station.store.models import staged_model

_DARKS = 4
_WHITES = 4
_REFERENCES = "camera", "frame", "white.plate", "white.tile"  # of what a calibration depends on


def lights_for(command: LightsCommand[Any], context: Context) -> tuple[Lights, bool]:
    """The lights that a command asks for, and whether to correct for the booth's optics.

    A model goes on as it was trained, with or without them. This opens the devices.
    """
    instrument = context.instrument
    instrument.connect()
    if command.each_led + command.staged + (command.lights is not None) > 1:
        raise InputError("give either --each-led or --lights, or else --staged")
    if command.lights is not None or command.each_led:
        booth = instrument.characterization()
        lights = Lights(*astuple(command.lights)) if command.lights else instrument.each_led(booth)
        return lights, booth is not None
    if not command.staged and context.selector.selection.model is None:
        raise InputError("the station has no model yet, so give --each-led or --lights FILE")
    model = staged_model(context.folder) if command.staged else context.selector.model()
    return instrument.lights_of(model), model.setup.corrected


def _calibration_holds(command: Standardize, result: Standardized, context: Context) -> bool:
    stored = _stored(context.folder, *lights_for(command, context))
    return stored is not None and stored.id == result.calibration


@operation(fires=True, holds=_calibration_holds)
def standardize(command: Standardize, context: Context) -> Standardized:
    instrument, config = context.instrument, context.config
    (lights, corrected), head, white = lights_for(command, context), instrument.head, config.white
    depends_on, stored = instrument.dependencies(), _stored(context.folder, lights, corrected)
    booth = instrument.characterization() if corrected else None
    if corrected and booth is None:
        raise InputError("the booth's characterization is lost; run `spectragate characterize`")
    with instrument.showing(PLATE):
        exposures_us = find_exposures(
            head,
            lights,
            config.exposure,
            dark_level(head),
            flicker_us=booth.room.period_us if booth else None,
        )
        flat = _take_flat_field(
            head, lights, exposures_us, booth.optics if booth else None, context.progress
        )
        region = white.tile_region or centre_region(flat.size)
        leds = read_led_signals(
            head, lights, exposures_us, region, flat.brightest, booth.room if booth else None
        )
    flat = dataclasses.replace(flat, optics=booth.optics_under(leds) if booth else None)
    light = dict(zip(leds, flat.white_rates.tolist(), strict=True))
    found = Baseline(read_plate(flat, white), leds, light)
    if white.tile is not None:
        refuse_unlike_tile(found.plate)
    first = _baseline(stored, depends_on, found, white.tile is not None)
    if not command.vouch:
        _refuse_changes(lights, found, first, tiled=white.tile is not None)
    record = CalibrationRecord(
        id=secrets.token_hex(6),
        time=datetime.now(UTC),
        lights=lights,
        exposures_us=exposures_us,
        depends_on=depends_on,
        leds=leds,
        first=first or found,
        witness=stored.witness if stored and _alike(stored, depends_on) else None,
        room=booth.room if booth and booth.holds_for(depends_on) else None,
        plate=found.plate,
    )
    if command.vouch:
        light = References(config, Calibration(record, flat)).vouched_light()
        as_fitted = in_old_colours(leds, record.first.leds)
        record = replace(record, first=replace(found, leds=as_fitted, light=light))
    instrument.keep(Calibration(record, flat))
    context.selector.refresh()
    message = f"made the calibration {record.id}" + (", and vouched for it" * command.vouch)
    change = Change("calibration", stored.id if stored else None, record.id)
    context.author.record("standardized", message, [change])
    levels = flat.brightest.max(axis=1).round(3).tolist()
    return Standardized(
        record.id,
        dict(zip(lights.names, exposures_us, strict=True)),
        dict(zip(lights.names, levels, strict=True)),
        head.camera.info.readout_us + head.camera.info.rolling_us + config.controller.settle_us,
    )


def _baseline(
    stored: CalibrationRecord | None, depends_on: dict[str, str], found: Baseline, tiled: bool
) -> Baseline | None:
    """The baseline with which a standardization is compared.

    The ratio of the plate to the tile still holds after the camera's settings have changed.
    """
    if stored is not None and stored.depends_on == depends_on:
        return replace(stored.first, light=stored.first.light or found.light)
    if stored is not None and _alike(stored, depends_on) and tiled:
        return replace(found, plate=stored.first.plate)
    return None


def _alike(stored: CalibrationRecord, depends_on: dict[str, str]) -> bool:
    return all(stored.depends_on.get(key) == depends_on.get(key) for key in _REFERENCES)


def _refuse_changes(lights: Lights, now: Baseline, first: Baseline | None, tiled: bool) -> None:
    if faded := faded_leds(lights, now.leds, first.leds if first else None):
        raise InputError(
            f"the LED {some(faded)} has failed or faded, so the lights are not the model's; "
            "if the head is hot, let it cool. Otherwise mend it, or commission the station again"
        )
    if first is not None:
        refuse_change(now.plate, first.plate, tiled)
    elif not tiled:
        raise InputError(
            "with no `white.tile` a grey or coloured sheet cannot be told from the white "
            "plate; set one or, if the plate is in view, add --vouch"
        )


def _stored(folder: Folder, lights: Lights, corrected: bool) -> CalibrationRecord | None:
    with suppress(InputError, FileNotFoundError):
        return load_calibration(folder.calibration(lights, corrected)).record
    return None


def _take_flat_field(
    head: Head,
    lights: Lights,
    exposures_us: tuple[int, ...],
    optics: Optics | None,
    progress: Progress,
) -> FlatField:
    white = WhiteAccumulator(head.camera.info.pixel_format, lights.names, optics)
    held_us = None  # the first cycle's stand for all, which differ by a microsecond or two
    head.load(lights, exposures_us)
    for taken in range(_WHITES):
        with head.shoot() as shot:
            held_us = held_us or shot.exposures_us
            white.add(shot.pixels[1:], held_us[1:], shot.pixels[0], held_us[0])
        progress((taken + 1) / _WHITES)
    head.load_dark()
    for _ in range(_DARKS):
        with head.shoot() as shot:
            white.add_dark(shot.pixels[0], shot.exposures_us[0])
    return white.finish()
