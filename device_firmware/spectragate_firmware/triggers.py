"""What announces a part: the sensor, or marks at even times or distances."""

from spectragate_firmware.ticks import LONGEST_REST_US, ticks_add, ticks_diff, ticks_us
from spectragate_link.messages import SOURCES

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from spectragate_firmware.hardware import Inputs, Stamp


class Triggers:
    def __init__(self, inputs: "Inputs", source: int, interval: int) -> None:
        self._inputs = inputs
        self._name = SOURCES[source]
        self._interval = interval
        self._mark = 0
        self.source = source
        self.armed = False

    def arm(self) -> None:
        if not self.armed:
            self.armed, self._mark = True, ticks_add(self._position(), self._interval)

    def take(self) -> "tuple[int, Stamp, Stamp] | None":
        """Triggers since the last call: how many, the first and the last.

        The sensor sees real parts, so it counts even while disarmed. Marks do not.
        """
        edges = self._inputs.take_edges()
        if self._name == "sensor":
            return edges
        if self._name == "host" or not self.armed:
            return None
        count = ticks_diff(self._position(), self._mark) // self._interval + 1
        if count <= 0:
            return None
        first, self._mark = self._mark, ticks_add(self._mark, count * self._interval)
        now = self._inputs.stamp()
        return count, (first, now[1]) if self._name == "timer" else (now[0], first), now

    def rest_us(self) -> int:
        timed = self.armed and self._name == "timer"
        return ticks_diff(self._mark, ticks_us()) if timed else LONGEST_REST_US

    def _position(self) -> int:
        return ticks_us() if self._name == "timer" else self._inputs.encoder
