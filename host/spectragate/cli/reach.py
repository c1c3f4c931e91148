"""Handing a station its devices and its outputs, as its station.toml asks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from spectragate.cli.output import progress
from spectragate.devices.hardware import Hardware, WiredHardware
from spectragate.messaging.output import MqttOutput
from spectragate.station.config import Config
from spectragate.station.control import reach, serve
from spectragate.station.folder import Folder
from spectragate.station.line import Line
from spectragate.station.operations.operation import Operation
from spectragate.station.station import Station

R = TypeVar("R")


def hardware_for(folder: Folder, config: Config) -> AbstractContextManager[Hardware]:
    if config.simulator is None:
        producer = config.camera.producer and str(folder.root / config.camera.producer)
        return nullcontext(
            WiredHardware(replace(config.camera, producer=producer), config.controller)
        )
    from spectragate.simulator.hardware import SimulatedHardware

    return SimulatedHardware.of(folder, config)


def perform(directory: Path, operation: Operation[R]) -> R:
    """Have one operation done, by the station's daemon if one runs."""
    with reach(Folder(directory), hardware_for) as station, progress(operation.command) as show:
        return station.perform(operation, show)


@contextmanager
def serving(station: Station) -> Iterator[Line]:
    """The station's measuring loop, with its socket and its outputs open."""
    line = Line(station)
    with ExitStack() as outputs:
        if station.config.mqtt is not None:
            outputs.enter_context(MqttOutput(station.config.mqtt, line.service()))
        outputs.enter_context(serve(station.folder, line.requests.submit))
        yield line
