"""The board's end of the link. Nothing here ever waits for the host."""

from select import POLLIN, POLLOUT, poll
from sys import stdin, stdout

from spectragate_firmware import board
from spectragate_firmware.ticks import ticks_diff, ticks_us
from spectragate_link.channel import Channel
from spectragate_link.frames import Decoder

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Callable

_BURST = 64  # bytes moved each way before the gate is looked at again
_MOST_WAITING = 64


class Link:
    """Hands each command to `obey`, once. A session's end is the command `lost`."""

    def __init__(self, obey: "Callable[[str, list[int]], None]") -> None:
        self._obey = obey
        self._readable, self._writable = poll(), poll()
        self._readable.register(stdin, POLLIN)
        self._writable.register(stdout, POLLOUT)
        self._decoder = Decoder()
        self._unsent = b""
        self._heard = self._transmitted = ticks_us()
        self.channel = Channel(0)  # session 0 is none

    def is_backed_up(self) -> bool:
        return len(self.channel.unacknowledged) >= _MOST_WAITING

    def read(self) -> bool:
        """Obey what has arrived. True if there may be more."""
        data = b""
        while len(data) < _BURST and self._readable.poll(0):
            data += stdin.buffer.read(1)  # asking for more would wait for it
        if data:
            for frame in self._decoder.feed(data):
                self._take(*frame)
        if self.channel.session and ticks_diff(ticks_us(), self._heard) > board.HOST_SILENCE_US:
            self._begin(0)
        return len(data) == _BURST

    def write(self) -> bool:
        """Write what USB takes without waiting. True if there may be more that it would take."""
        if not self._unsent:
            now = ticks_us()
            self._unsent = self.channel.transmit(ticks_diff(now, self._transmitted))
            self._transmitted = now
        count = 0
        # Room is promised for one byte only, and a write without room blocks.
        while count < min(_BURST, len(self._unsent)) and self._writable.poll(0):
            stdout.buffer.write(self._unsent[count : count + 1])
            count += 1
        self._unsent = self._unsent[count:]
        return count > 0

    def _take(
        self, session: int, number: int, acknowledged: int, kind: str, values: list[int]
    ) -> None:
        if kind == "quit":  # needs no session, so that any version can be replaced
            self._obey(kind, values)
        elif kind == "hello" and session != self.channel.session:
            self._begin(session)
        if session != self.channel.session or not session:
            self.channel.owes_answer = True  # which tells that host that its session is over
            return
        self._heard = ticks_us()
        if self.channel.accept(number, acknowledged):
            self._obey(kind, values)

    def _begin(self, session: int) -> None:
        self._obey("lost", [])
        self.channel = Channel(session)
        self._unsent = b""
