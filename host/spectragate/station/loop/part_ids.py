"""Which part an id belongs to. A part with no id is better than one with another's."""

import math
import time
from collections import deque

from spectragate.errors import InputError

_MOST_WAITING = 256


class PartIds:
    """An id is for the first part to start after it was given, however late that is measured.

    Times are `time.monotonic()` seconds.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, str]] = deque(maxlen=_MOST_WAITING)
        self._closed_s = -math.inf  # the part for an id given before this has gone by

    def give(self, part: str, given_s: float) -> None:
        if given_s < self._closed_s:
            raise InputError(f"a part went by before the id {part!r} could be given to it")
        self._waiting.append((given_s, part))

    def take(self, started_s: float) -> str | None:
        """The id of the part that started then: the last one given since the part before."""
        self._closed_s, part = max(self._closed_s, started_s), None
        while self._waiting and self._waiting[0][0] < started_s:
            _, part = self._waiting.popleft()
        return part

    def forget(self) -> None:
        """A part was missed. The controller does not say when, so any id may have been its own."""
        self._waiting.clear()
        self._closed_s = time.monotonic()
