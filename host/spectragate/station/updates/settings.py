"""The limits that a new model is held to."""

from typing import Annotated

import msgspec
from msgspec import Meta


class UpdateSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[updates]` table of station.toml. Limits are in CIEDE2000."""

    max_shift: Annotated[float, Meta(gt=0, le=100)] = 2.0
    tile_tolerance: Annotated[float, Meta(gt=0, le=100)] = 5.0
    replay_parts: Annotated[int, Meta(ge=1, le=1000)] = 100
    probation_parts: Annotated[int, Meta(ge=1, le=200)] = 20
