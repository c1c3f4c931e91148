"""Commissioning a simulated station with the ordinary operations, as an integrator would."""

from typing import Any

import msgspec

from spectragate.lighting.design import design_lights
from spectragate.models.file import encode_model
from spectragate.models.training import train
from spectragate.simulator.booth import Booth
from spectragate.simulator.hardware import SimulatedHardware
from spectragate.simulator.settings import SimulatorSettings
from spectragate.spectra.lights import Lights
from spectragate.spectra.tables import Responses
from spectragate.station.operations.capture import Capture
from spectragate.station.operations.models import ActivateModel
from spectragate.station.operations.operation import Progress
from spectragate.station.operations.standardize import Standardize
from spectragate.station.operations.teach import TeachBelt
from spectragate.station.station import Station


def simulated_tables(simulator: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The tables of station.toml for a booth with these settings."""
    booth = Booth(msgspec.convert(simulator, SimulatorSettings))
    tile = {key: getattr(booth.tile, key) for key in ("x", "y", "width", "height")}
    white = {"plate": "simulated plate", "tile": tile}
    if not booth.settings.web:  # the belt in the far corner, which no part reaches
        corner = {"x": booth.size[0] - tile["width"], "y": booth.size[1] - tile["height"]}
        white["witness"] = tile | corner
    return {
        "controller": {"leds": booth.leds},
        "white": white,
        "simulator": simulator,
    }


def commission_simulated(station: Station, progress: Progress) -> None:
    """Read the chart under each LED, design two lights, read it under those, and train."""
    hardware = station.hardware
    assert isinstance(hardware, SimulatedHardware)
    regions = tuple(hardware.chart.regions(hardware.booth.size))

    def survey(lights: Lights | None) -> Responses:
        Standardize(lights=lights, each_led=lights is None).perform(station, progress)
        capture = Capture(regions, lights=lights, each_led=lights is None)
        return capture.perform(station, progress).responses()

    each_led = survey(None)
    budget = station.head.controller.info.duty_budget
    longest_us = station.config.exposure.longest_us
    design = design_lights(each_led, hardware.chart.reference, 2, budget, longest_us, progress)
    model = train(survey(design.lights), hardware.chart.reference)
    ActivateModel(encode_model(model)).perform(station, progress)
    TeachBelt().perform(station, progress)
