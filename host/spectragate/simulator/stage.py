"""What lies under the camera at each moment: a part on the belt, or what a hand holds there."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from spectragate.imaging.pixels import Pixels
from spectragate.simulator.booth import Booth
from spectragate.simulator.scenes import EMPTY_BELT, Scene

_REMEMBERED_PARTS = 4096


@dataclass(frozen=True)
class Arrival:
    time_us: int  # on the board's clock
    name: str | None
    scene: Scene


class Stage:
    """A part stays in view until the next one arrives. Any thread may use it."""

    def __init__(self, booth: Booth) -> None:
        self.booth = booth
        self._lock = threading.Lock()
        self._arrivals = deque([Arrival(0, None, EMPTY_BELT)], _REMEMBERED_PARTS)
        self._held: Scene | None = None

    @property
    def latest(self) -> Arrival:
        return self._arrivals[-1]

    def bring(self, name: str | None, scene: Scene, trip_sensor: Callable[[], int]) -> None:
        """Bring a part into view at the time at which it trips the sensor."""
        with self._lock:
            self._arrivals.append(Arrival(trip_sensor(), name, scene))

    @contextmanager
    def holding(self, scene: Scene) -> Iterator[None]:
        """Hold something over the belt. It hides whatever is laid there meanwhile."""
        before = self._held
        self._held = before or scene
        try:
            yield
        finally:
            self._held = before

    def at(self, time_us: float) -> Arrival:
        with self._lock:
            earlier = (part for part in reversed(self._arrivals) if part.time_us <= time_us)
            return next(earlier, self._arrivals[0])

    def render(self, start_us: float, exposure_us: float, duties: Sequence[float]) -> Pixels:
        scene = self._held or self.at(start_us).scene
        return self.booth.render(scene, duties, exposure_us, start_us)
