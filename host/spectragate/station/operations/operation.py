"""What all operations have in common."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

import msgspec

from spectragate.station.station import Station

R = TypeVar("R")
Progress = Callable[[float], None]


class Operation(msgspec.Struct, Generic[R], frozen=True, forbid_unknown_fields=True):
    """A request's arguments, as fields. Arguments and result travel as JSON."""

    command: ClassVar[str]
    # Whether it fires the lights itself, so that the line takes no parts meanwhile.
    fires: ClassVar[bool] = False
    # Whether MQTT may ask for it, besides those who can write to the folder.
    remote: ClassVar[bool] = False
    # Whether asking for it ends an earlier operation that still waits for parts.
    interrupts: ClassVar[bool] = False

    def perform(self, station: Station, progress: Progress) -> R:
        raise NotImplementedError
