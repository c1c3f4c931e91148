"""What becomes of parts after the camera. Without a pass that came in time, none gets through."""

from spectragate_firmware.ticks import LONGEST_REST_US, ticks_add, ticks_diff, ticks_us

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from spectragate_firmware.hardware import Hardware, Stamp

MOST_IN_FLIGHT = 64
_STANDSTILL_US = 100_000


class Part:
    def __init__(self, number: int, start: int, end: int, count: int) -> None:
        self.number = number  # its cycle's, or 0 for `count` parts that were not measured
        self.count = count
        self.start = start
        self.end = end
        self.verdict: bool | None = None
        self.passed: bool | None = None  # what the output really did
        self.gone = False


class Tracker:
    """The parts in flight, oldest first. `drive` runs during exposures, so it must not allocate."""

    def __init__(self, hardware: "Hardware", by_encoder: bool, delay: int, hold: int) -> None:
        self._inputs = hardware.inputs
        self._outputs = hardware.outputs
        self._by_encoder = by_encoder
        self._delay = delay
        self._hold = hold
        self._parts: list[Part] = []
        self._begin()

    def is_full(self) -> bool:
        return len(self._parts) >= MOST_IN_FLIGHT

    def track(self, number: int, count: int, first: "Stamp", last: "Stamp") -> None:
        start = ticks_add(first[self._by_encoder], self._delay)
        end = ticks_add(last[self._by_encoder], self._delay + self._hold)
        if self.is_full() and not self._parts[-1].number:
            self._parts[-1].end = end  # memory is bounded: the overflow is one long reject
            self._parts[-1].count += count
        else:
            self._parts.append(Part(number, start, end, count))

    def judge(self, number: int, passed: bool) -> None:
        for part in self._parts:
            if number and part.number == number and part.verdict is None:
                part.verdict = passed and ticks_diff(self._position(), part.start) < 0

    def retire(self, everything: bool) -> list[tuple[int, bool]]:
        """Forget the parts that have gone, and return the measured ones' numbers and fates."""
        fates = []
        while self._parts and (everything or self._parts[0].gone):
            part = self._parts.pop(0)
            if part.number:
                fates.append((part.number, part.gone and bool(part.passed)))
        return fates

    def drive(self) -> None:
        """Bring the outputs up to date."""

    def rest_us(self) -> int:
        return LONGEST_REST_US

    def _begin(self) -> None:
        """Set every attribute that `drive` does, because a new one would allocate."""

    def _position(self) -> int:
        return self._inputs.encoder if self._by_encoder else ticks_us()


class Monitor(Tracker):
    """Measurements are only recorded."""

    def track(self, number: int, count: int, first: "Stamp", last: "Stamp") -> None:
        pass


class Gate(Tracker):
    """Energises `gate` while there are parts in it, and all of them have passed."""

    def _begin(self) -> None:
        self._last_position = self._position()
        self._moved: int | None = None  # when the position last changed, unless that is long ago

    def drive(self) -> None:
        here = self._position()
        # A dead encoder looks like a belt at rest, and must not leave the gate open for good.
        occupied, all_passed = False, self._is_moving(here)
        for part in self._parts:
            if ticks_diff(here, part.start) < 0:
                break
            part.verdict = part.verdict is True  # a belt that backs up does not reopen the case
            part.gone = part.gone or ticks_diff(here, part.end) >= 0
            if not part.gone:
                occupied, all_passed = True, all_passed and part.verdict
        self._outputs["gate"].set(occupied and all_passed)
        for part in self._parts:
            if ticks_diff(here, part.start) < 0:
                break
            if not part.gone:
                part.passed = all_passed and part.passed is not False

    def rest_us(self) -> int:
        rest_us, now = LONGEST_REST_US, ticks_us()
        if not self._by_encoder:  # each count is an interrupt, which ends the rest by itself
            for part in self._parts:
                if part.passed is None:
                    return min(rest_us, ticks_diff(part.start, now))
                rest_us = min(rest_us, ticks_diff(part.end, now))
        return rest_us

    def _is_moving(self, here: int) -> bool:
        if here != self._last_position:
            self._last_position, self._moved = here, ticks_us()
        elif self._moved is not None and ticks_diff(ticks_us(), self._moved) >= _STANDSTILL_US:
            self._moved = None
        return self._moved is not None


class Signal(Tracker):
    """Gives a PLC one `valid` pulse for each trigger, in order, so that it can count on them.

    `pass` is set one hold time before the pulse, because a PLC's inputs are not equally fast.
    """

    def _begin(self) -> None:
        self._began: int | None = None  # when `pass` was set for the oldest part
        self._valid = False

    def drive(self) -> None:
        if not self._parts or self._parts[0].gone:
            return
        part, now = self._parts[0], ticks_us()
        if self._began is None:
            if part.number and part.verdict is None and ticks_diff(now, part.start) < 0:
                return
            part.passed = part.verdict = part.verdict is True
            self._outputs["pass"].set(part.passed)
            self._began, self._valid = now, False
        elif ticks_diff(now, self._began) >= self._hold:
            # Each phase is timed from its real start, so a late one never shortens the next.
            self._valid = not self._valid
            self._outputs["valid"].set(self._valid)
            self._began = now if self._valid else None
            if not self._valid:
                self._outputs["pass"].set(False)
                part.count -= 1
                part.gone = not part.count

    def rest_us(self) -> int:
        if not self._parts:
            return LONGEST_REST_US
        part = self._parts[0]
        if self._began is not None:
            return int(self._hold - ticks_diff(ticks_us(), self._began))
        return ticks_diff(part.start, ticks_us()) if part.number and part.verdict is None else 0


MODES = (Monitor, Signal, Gate)
