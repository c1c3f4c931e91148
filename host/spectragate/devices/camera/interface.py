"""What a station asks of a camera, real or simulated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol

import msgspec
from numpy.typing import NDArray

from spectragate.errors import DeviceError

# Whole 2 x 2 cells: an odd offset would shift the Bayer order, and not every camera says so.
_Offset = Annotated[int, msgspec.Meta(ge=0, le=65_536, multiple_of=2)]
_Length = Annotated[int, msgspec.Meta(ge=2, le=65_536, multiple_of=2)]
_Level = Annotated[float, msgspec.Meta(ge=0, le=65_535)]


class Area(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The part of the sensor that is read out, in pixels."""

    x: _Offset
    y: _Offset
    width: _Length
    height: _Length


class CameraSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[camera]` table of station.toml."""

    producer: str | None = None  # a .cti file; else all those on GENICAM_GENTL64_PATH
    serial: str | None = None
    pixel_format: str | None = None
    trigger: Literal["hardware", "software"] = "hardware"
    trigger_line: str | None = None  # else the first line that the camera offers
    trigger_active: Literal["high", "low"] = "high"
    pulse_exposure: bool = True  # let the pulse time the exposure, where the camera can
    gain: _Level = 0.0  # in the camera's unit, mostly dB; 0 is its lowest
    black_level: _Level | None = None  # in the camera's unit; else its own, lifted off zero
    area: Area | None = None
    readout_us: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] | None = None
    timeout_s: Annotated[float, msgspec.Meta(ge=1, le=600)] = 5.0  # silence that counts as a hang


class CameraInfo(msgspec.Struct, frozen=True):
    """A camera and its settings, as read back from it."""

    type: str  # vendor and model
    serial: str
    pixel_format: str  # GenICam's name, with the Bayer order that the frames really have
    width: int
    height: int
    # Who ends an exposure: the trigger pulse, so that each light has its own; the camera, after
    # a time that all lights share; or the camera, triggered and timed by the host light by light.
    timing: Literal["pulse", "shared", "software"]
    shortest_exposure_us: float
    longest_exposure_us: float
    readout_us: int  # from the end of an exposure until the camera takes the next trigger
    settings: dict[str, str]  # all else that a calibration depends on: gain, black level, offsets


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture, on loan: `pixels` may be overwritten after `release`."""

    # (height, width) uint8 or uint16, or (height, bytes a row) uint8 in a packed format. Padding
    # is sliced off, so rows may lie apart. None if the frame was incomplete or found no room.
    pixels: NDArray[Any] | None
    id: int | None  # counts up by one, without wrapping, for each frame the camera exposed
    timestamp_us: float | None  # the start of the exposure, on the camera's own clock
    arrived_s: float  # time.monotonic() when the host had it
    release: Callable[[], None]


# A camera calls this from a thread of its own, in order. An error is its last word.
# It must return promptly, and may call nothing on the camera but `close`.
FrameSink = Callable[[Frame | DeviceError], None]


class Camera(Protocol):
    """An open camera that waits for triggers. Methods raise `DeviceError` once it is lost."""

    @property
    def info(self) -> CameraInfo: ...

    def set_exposure(self, exposure_us: float) -> float:
        """Set the exposure where `timing` is not `pulse`, and return it as read back."""

    def trigger(self) -> None:
        """Start an exposure, where `timing` is `software`."""

    def close(self) -> None: ...
