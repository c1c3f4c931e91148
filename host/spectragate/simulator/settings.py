"""What can be chosen about the simulated booth."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Material = Literal["matte", "satin", "gloss", "textile"]
Timing = Literal["pulse", "shared", "software"]

_Pixels = Annotated[int, Meta(ge=32, le=8192, multiple_of=2)]


class SimulatorSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[simulator]` table of station.toml."""

    seed: Annotated[int, Meta(ge=0)] = 0

    width: _Pixels = 320
    height: _Pixels = 240
    pixel_format: str = "BayerRG12"
    timing: Timing = "pulse"
    readout_us: Annotated[int, Meta(ge=0, le=1_000_000)] = 2000
    full_well_e: Annotated[float, Meta(ge=100, le=1e12)] = 30_000.0
    read_noise_e: Annotated[float, Meta(ge=0, le=1e6)] = 6.0
    black_level: Annotated[float, Meta(ge=0, le=0.5)] = 0.015  # as a share of full scale
    camera_file: str | None = None  # spectral sensitivities: rows R, G and B, or one row
    camera_name: str | None = None  # picks the rows NAME:R, NAME:G and NAME:B of that file

    leds_file: str | None = None  # spectral power at full duty, on one scale
    temperature_c: Annotated[float, Meta(ge=-20, le=80)] = 25.0  # of the LEDs at switch-on
    warm_up_k: Annotated[float, Meta(ge=0, le=50)] = 4.0  # how much warmer they settle
    warm_up_s: Annotated[float, Meta(gt=0)] = 300.0  # the time constant of that
    ambient: Annotated[float, Meta(ge=0, le=100)] = 0.01  # against all LEDs at a total duty of 4

    samples_file: str | None = None  # reflectance of the parts on the belt
    material: Material = "matte"  # of those parts
    parts: Annotated[int, Meta(ge=0)] | None = None  # after so many the belt stays empty
    part_interval_s: Annotated[float, Meta(gt=0, le=86_400)] = 0.5
    belt_speed_m_s: Annotated[float, Meta(ge=0, le=20)] = 0.25
    moving: bool = False  # or else each part stops in view
    web: bool = False  # the samples follow each other as one moving web, a metre of each
    px_per_m: Annotated[float, Meta(gt=0, le=1e6)] = 8000.0
    direction_deg: Annotated[float, Meta(ge=-360, le=360)] = 0.0  # clockwise from the frame's x
    counts_per_m: Annotated[int, Meta(ge=0, le=100_000)] = 0  # of the belt's encoder
