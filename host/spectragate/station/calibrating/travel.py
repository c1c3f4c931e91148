"""A moving line: how far parts travel between exposures, and where on a web a reading lies."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from spectragate.devices.controller.events import Cycle
from spectragate.errors import InputError
from spectragate.files import decode_document, encode_document, write_file
from spectragate.spectra.grid import Floats
from spectragate.station.store.folder import Folder

VERSION = 1


class BeltSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[belt]` table. With `counts_per_m` the encoder is followed, and the speed may vary."""

    speed_m_s: Annotated[float, Meta(gt=0, le=100)] | None = None
    counts_per_m: Annotated[float, Meta(gt=0, le=1e8)] | None = None

    @property
    def moves(self) -> bool:
        return bool(self.speed_m_s or self.counts_per_m)

    def distance_m(self, time_us: float, counts: float) -> float:
        """How far the belt goes in this time, in which the encoder gives these counts."""
        if self.counts_per_m is not None:
            return counts / self.counts_per_m
        return time_us / 1e6 * (self.speed_m_s or 0)

    def exposures_m(self, cycle: Cycle) -> Floats:
        """How far the part has come from its trigger by the middle of each exposure."""
        span_us = cycle.steps[-1].time_us - cycle.trigger_us
        counts_per_us = (cycle.steps[-1].encoder - cycle.trigger_encoder) / max(span_us, 1)
        return np.array(
            [
                self.distance_m(
                    step.time_us + step.exposure_us / 2 - cycle.trigger_us,
                    step.encoder + counts_per_us * step.exposure_us / 2 - cycle.trigger_encoder,
                )
                for step in cycle.steps
            ]
        )


class Travel(msgspec.Struct, frozen=True):
    """How far a metre of belt moves a part in frames of this size, along x and y."""

    px_per_m: tuple[float, float]
    size: tuple[int, int]  # height, width
    counts_per_m: float | None = None  # by which its metres were counted


def save_travel(folder: Folder, travel: Travel) -> None:
    write_file(folder.travel, encode_document("travel", VERSION, travel))


def load_travel(folder: Folder, size: tuple[int, int], belt: BeltSettings) -> Travel | None:
    if not (path := folder.travel).exists():
        return None
    travel = decode_document("travel", VERSION, Travel, path.read_bytes(), path)
    if travel.size != size:
        raise InputError("the frame's size has changed; run `spectragate travel` again")
    if len({travel.counts_per_m, belt.counts_per_m} - {None}) > 1:
        raise InputError("`belt.counts_per_m` has changed; run `spectragate travel` again")
    return travel
