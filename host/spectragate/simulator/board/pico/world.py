"""The board's clock, and the signals that reach it.

Code takes no time here: the clock moves only while the firmware sleeps, and lands exactly on each
deadline, however this process is scheduled. It waits for real time but does not chase it, and it
stops when the parent, which renews its lease, is held up.

The parent writes lines of `NAME INTEGER...`, which call the methods named `_do_NAME`.
"""

import random
import select
import time

from spectragate_firmware import board

from .usb import Usb

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Callable

_NEVER = 1 << 60
_LEASE_US = 200_000
_CATCH_UP_US = 20_000
_QUADRATURE = ((0, 0), (1, 0), (1, 1), (0, 1))
_real_ns = getattr(time, "monotonic_ns", None) or (lambda: time.ticks_us() * 1000)  # type: ignore[attr-defined]


class Reset(BaseException):
    """The processor starts again."""


class World:
    def __init__(self, usb: Usb, reports: int, now_us: int) -> None:
        self.usb = usb
        self.now_us = now_us
        self.timer_us = 0
        self.levels: dict[int, int] = {}
        self.interrupts: dict[int, Callable[[int], None]] = {}
        self._orders = open(0, "rb", 0)  # noqa: SIM115 (open for as long as the process)
        self._reports = open(reports, "wb", 0)  # noqa: SIM115
        self._poll = select.poll()
        self._poll.register(self._orders, select.POLLIN)
        self._poll.register(usb.cable, select.POLLIN)
        self._half_order = b""
        self._unreported: list[str] = []
        self._real_ahead_us = _real_ns() // 1000 - now_us
        self._asked_us = self._leased_us = now_us
        self._reading_us = 0
        self._arrivals_us: list[int] = []
        self._quarter = 0  # the belt's position, in edges of either encoder line
        self._speed = self._speed_since_us = self._quarters_since = 0

    def report(self, kind: str, *values: int) -> None:
        counts = (self._quarter + 1) // 2
        fields = [kind, self.now_us, counts] + list(values)
        self._unreported.append(" ".join([str(field) for field in fields]) + "\n")

    def read_clock(self) -> int:
        self.now_us += self._reading_us
        return self.now_us

    def sleep(self, duration_us: int) -> None:
        until_us = self.now_us + duration_us
        while self.now_us < until_us:
            self._advance(until_us, listening=False)

    def idle(self) -> None:
        """Return after an interrupt."""
        while self.now_us < self.timer_us:
            if self.now_us - self._asked_us >= _LEASE_US // 4:
                self._asked_us = self.now_us
                self.report("lease")
            if self._advance(min(self.timer_us, self._asked_us + _LEASE_US // 4), listening=True):
                return

    def _advance(self, until_us: int, listening: bool) -> bool:
        """Move towards a time, as far as the next thing that happens. True if something did."""
        if self._unreported:  # before USB, so that the parent never hears of a light too late
            self._reports.write("".join(self._unreported).encode())
            self._unreported = []
        if self.usb.flush():
            return True
        frozen = listening and self.now_us >= self._leased_us + _LEASE_US
        target_us = self.now_us if frozen else min(until_us, self._next_edge_us())
        real_us = _real_ns() // 1000
        self._real_ahead_us = max(self._real_ahead_us, real_us - self.now_us - _CATCH_UP_US)
        early_ms = max(0, target_us + self._real_ahead_us - real_us) // 1000
        disturbed = bool((listening or early_ms) and self._poll.poll(-1 if frozen else early_ms))
        if disturbed:
            target_us = min(target_us, _real_ns() // 1000 - self._real_ahead_us)
        self.now_us = max(self.now_us, target_us)
        if disturbed:
            self._take_orders()
            self.usb.receive()
        return self._make_edges() or disturbed

    def _next_edge_us(self) -> int:
        return min(self._arrivals_us[0] if self._arrivals_us else _NEVER, self._encoder_us())

    def _encoder_us(self) -> int:
        if not self._speed:
            return _NEVER
        return self._speed_since_us + (self._quarters_since + 1) * 500_000 // abs(self._speed)

    def _make_edges(self) -> bool:
        interrupted = False
        while self._arrivals_us and self._arrivals_us[0] <= self.now_us:
            self._arrivals_us.pop(0)
            interrupted |= self._drive(board.PART_SENSOR, 1) | self._drive(board.PART_SENSOR, 0)
        while self._encoder_us() <= self.now_us:
            self._quarters_since += 1
            self._quarter += 1 if self._speed > 0 else -1
            a, b = _QUADRATURE[self._quarter % 4]
            interrupted |= self._drive(board.ENCODER_A, a) | self._drive(board.ENCODER_B, b)
        return interrupted

    def _drive(self, pin: int, level: int) -> bool:
        changed = self.levels.get(pin, 0) != level
        self.levels[pin] = level
        if changed and pin in self.interrupts:
            self.interrupts[pin](level)
        return changed and pin in self.interrupts

    def _take_orders(self) -> None:
        data = self._orders.read(256)
        if data == b"":  # the parent has gone
            raise SystemExit
        *lines, self._half_order = (self._half_order + (data or b"")).split(b"\n")
        fault = None
        for line in lines:
            name, *values = line.decode().split()
            fault = getattr(self, "_do_" + name)(*[int(value) for value in values]) or fault
            if name != "lease":
                self.report("done")
        if fault:
            raise fault

    def _do_lease(self, time_us: int) -> None:
        self._leased_us = max(self._leased_us, time_us)

    def _do_nothing(self) -> None:
        """The answer carries the time."""

    def _do_sensor(self, count: int, every_us: int) -> None:
        self._arrivals_us += [self.now_us + index * every_us for index in range(count)]
        self._arrivals_us.sort()
        self._make_edges()

    def _do_encoder(self, counts_per_s: int) -> None:
        self._make_edges()
        self._speed, self._speed_since_us, self._quarters_since = counts_per_s, self.now_us, 0

    def _do_tremble(self) -> None:
        """The RP2040 latches both edges, and calls the handler once for the two."""
        self.interrupts[board.ENCODER_A](self.levels.get(board.ENCODER_A, 0))

    def _do_noise(self, ppm: int, seed: int) -> None:
        self.usb.noise_ppm = ppm
        random.seed(seed)

    def _do_stall(self, stalled: int) -> None:
        self.usb.stalled = bool(stalled)

    def _do_slow(self, reading_us: int) -> None:
        self._reading_us = reading_us

    def _do_reboot(self) -> BaseException:
        return Reset()

    def _do_fault(self) -> BaseException:
        return MemoryError("simulated")
