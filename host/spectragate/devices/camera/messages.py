"""What the station and its camera process say to each other: MessagePack, one record a packet."""

import socket

import msgspec

from spectragate.contract.devices import CameraSettings
from spectragate.devices.camera.interface import CameraInfo
from spectragate.devices.camera.ring import Loan

_LONGEST_PACKET = 65_536


class Open(msgspec.Struct, tag=True):
    settings: CameraSettings


class SetExposure(msgspec.Struct, tag=True):
    exposure_us: float


class SoftwareTrigger(msgspec.Struct, tag=True):
    pass


class Proceed(msgspec.Struct, tag=True):
    """The answer to `Changing`."""


class Changing(msgspec.Struct, tag=True):
    """A feature is about to be changed. The process waits until the station has taken note."""

    feature: str
    found: str


class Opened(msgspec.Struct, tag=True):
    info: CameraInfo


class Done(msgspec.Struct, tag=True):
    """The answer to `SetExposure` and to `SoftwareTrigger`."""

    exposure_us: float


class Arrival(msgspec.Struct, tag=True):
    """A frame, whose pixels lie in the ring unless they were lost."""

    loan: Loan | None
    id: int | None
    timestamp_us: float | None
    arrived_s: float


class Alive(msgspec.Struct, tag=True):
    pass


class Failed(msgspec.Struct, tag=True):
    reason: str


Request = Open | Proceed | SetExposure | SoftwareTrigger
Report = Changing | Opened | Done | Arrival | Alive | Failed
_DECODER: msgspec.msgpack.Decoder[Request | Report] = msgspec.msgpack.Decoder(Request | Report)


def send(channel: socket.socket, message: Request | Report) -> None:
    channel.send(msgspec.msgpack.encode(message), socket.MSG_NOSIGNAL)


def receive(channel: socket.socket) -> Request | Report | None:
    """The next message, or None once the other side has hung up."""
    try:
        packet = channel.recv(_LONGEST_PACKET)
    except ConnectionResetError:
        return None
    return _DECODER.decode(packet) if packet else None
