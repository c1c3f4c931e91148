"""What the measuring loop lets an onlooker see. The loop only ever assigns, and never waits."""

import asyncio
import selectors
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectragate.contract.messages import Measurement, now
from spectragate.imaging.defects import Survey
from spectragate.imaging.frames import FrameSet
from spectragate.imaging.pictures import cell_px_for
from spectragate.imaging.pixels import PixelFormat, Pixels
from spectragate.inspection.geometry import Locate
from spectragate.inspection.inspector import Inspection
from spectragate.inspection.judge import Judge
from spectragate.inspection.locating import Located
from spectragate.inspection.observation import Observation

_MOST_CELLS = 700
_PICTURE_GAP_S = 0.5
STALLED_S = 5.0  # the loop comes round four times a second
_LONGEST_WAIT_S = 0.1  # for the loop to finish a part, so that a hung one holds up no other thread


def pairs(length_px: int, cell_px: int) -> NDArray[np.int64]:
    """The first two rows, or columns, of each cell: between them they have every colour."""
    return np.add.outer(np.arange(length_px // cell_px) * cell_px, [0, 1]).ravel()


@dataclass(frozen=True, eq=False)
class LatestPart:
    """The newest part, with the judge whose standard it was held to."""

    measurement: Measurement
    judge: Judge
    missed: int  # the station's count at that moment
    at_s: float
    seen: Observation | None = None
    maps: "DefectMaps | None" = None  # if it was searched for defects


@dataclass(frozen=True, eq=False)
class Preview:
    """One pair of rows in every `cell_px`, still raw: all that a small picture needs."""

    ambient: Pixels
    lit: Pixels
    pixel_format: PixelFormat
    size: tuple[int, int]  # the whole frame's height and width
    cell_px: int
    shift_px: tuple[float, float]  # how far the part had come from where its regions are set
    time: str
    locate: Locate | None  # by which its part was looked for
    located: Located | None


@dataclass(frozen=True, eq=False)
class DefectMaps:
    """A part that was searched for defects, with its maps."""

    measurement: Measurement
    surveys: tuple[Survey, ...]
    limit: float  # the difference above which they are defects


class _YieldingSelector(selectors.DefaultSelector):
    """Holds the event loop back while a part is in hand, so that it never asks for the GIL then."""

    def __init__(self, give_way: Callable[[], None]) -> None:
        super().__init__()
        self._give_way = give_way

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        ready = super().select(timeout)
        self._give_way()
        return ready


class LiveView:
    """The newest part, picture and defect maps of a running station. Any thread may read it."""

    def __init__(self) -> None:
        self.latest: LatestPart | None = None
        self.preview: Preview | None = None
        self.marked: DefectMaps | None = None  # the newest with a defect
        self._wanted = False
        self._asked_s = 0.0
        self._beat_s = time.monotonic()
        self._idle, self._busy_s = threading.Event(), 0.0

    @contextmanager
    def busy(self) -> Iterator[None]:
        """While this lasts the loop has parts in hand, and threads that `give_way` wait."""
        self._idle.clear()
        self._busy_s = time.monotonic()
        try:
            yield
        finally:
            self._busy_s = 0.0
            self._idle.set()

    def give_way(self) -> None:
        """Wait until the loop has no part in hand, so that it need not share the GIL meanwhile."""
        if since_s := self._busy_s:
            self._idle.wait(since_s + _LONGEST_WAIT_S - time.monotonic())

    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        """An event loop for a server's thread, which gives way before each of its turns."""
        return asyncio.SelectorEventLoop(_YieldingSelector(self.give_way))

    def ask_for_preview(self) -> None:
        """Have the next part pictured. However many ask, the loop copies two a second at most."""
        if time.monotonic() - self._asked_s > _PICTURE_GAP_S:
            self._asked_s, self._wanted = time.monotonic(), True

    def offer(
        self,
        frames: FrameSet,
        pixel_format: PixelFormat,
        locate: Locate | None = None,
        located: Located | None = None,
    ) -> None:
        if self._wanted and frames.ambient is not None:
            self._wanted = False
            shift_px = frames.shifts[0].tolist()
            self.set_preview(
                frames.ambient, frames.frames[0], pixel_format, shift_px, locate, located
            )

    def set_preview(
        self,
        ambient: Pixels,
        lit: Pixels,
        pixel_format: PixelFormat,
        shift_px: Sequence[float] = (0, 0),
        locate: Locate | None = None,
        located: Located | None = None,
    ) -> None:
        size, (x, y) = pixel_format.size(lit), shift_px
        cell_px = cell_px_for(size, _MOST_CELLS)
        rows = pairs(size[0], cell_px)
        self.preview = Preview(
            ambient[rows], lit[rows], pixel_format, size, cell_px, (x, y), now(), locate, located
        )

    def show(
        self, measurement: Measurement, inspection: Inspection | None, judge: Judge, missed: int
    ) -> None:
        maps = None
        if inspection and inspection.surveys and judge.job.defects:
            maps = DefectMaps(measurement, inspection.surveys, judge.job.defects.difference)
            self.marked = maps if measurement.defects else self.marked
        seen = inspection.seen if inspection else None
        judge = judge.behind(inspection.judgement) if inspection else judge
        self.latest = LatestPart(measurement, judge, missed, time.monotonic(), seen, maps)

    def beat(self) -> None:
        self._beat_s = time.monotonic()

    @property
    def stalled(self) -> bool:
        """Whether the loop has not looked for parts for a while."""
        return time.monotonic() - self._beat_s > STALLED_S
