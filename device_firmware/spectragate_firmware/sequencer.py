"""Runs the sequence of lights and camera triggers, within the board's limits."""

from micropython import heap_lock, heap_unlock

from spectragate_firmware import board
from spectragate_firmware.ticks import LONGEST_REST_US, sleep_us, ticks_add, ticks_diff, ticks_us
from spectragate_link import messages

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Callable

    from spectragate_firmware.hardware import Hardware, Stamp

MOST_STEPS = 24  # a cycle's report must fit in one frame
_LONGEST_GAP_US = 10_000_000
_SLICE_US = 500  # while a light is on, the gate is driven this often
_LAST_SLEEP_US = 1000  # up to this, a Pico's sleep_us is an exact busy wait


class Sequence:
    def __init__(self, number: int, steps: list[list[int]], gap_us: int, paced: bool) -> None:
        self.number = number
        self.steps = steps  # each is settle_us, exposure_us, then the duties
        self.gap_us = gap_us
        self.paced = paced

    def check(self, period_us: int, budget: int) -> int:
        """DONE, or why this sequence must not run."""
        if not 1 <= len(self.steps) <= MOST_STEPS:
            return messages.STEP_COUNT
        if not 0 <= self.gap_us <= _LONGEST_GAP_US:
            return messages.OUT_OF_RANGE
        for settle_us, exposure_us, *duties in self.steps:
            if len(duties) != len(board.LEDS) or settle_us < 0 or exposure_us <= 0:
                return messages.OUT_OF_RANGE
            if min(duties) < 0 or max(duties) > messages.FULL_DUTY:
                return messages.OUT_OF_RANGE
            if sum(duties) > budget:
                return messages.OVER_BUDGET
            if settle_us + exposure_us > board.LONGEST_ON_US:
                return messages.TOO_LONG
            if exposure_us % period_us:
                return messages.PART_PERIOD
        return messages.DONE


class Cycle:
    def __init__(self, number: int, source: int, sequence: Sequence, trigger: "Stamp") -> None:
        self.number = number
        self.source = source
        self.sequence = sequence
        self.trigger = trigger
        self.steps: list[int] = []  # for each: time after the trigger, exposure, distance
        self.done = 0  # steps that ended as they should
        self.cut_short = False
        self.crowded = False  # the next part reached the sensor before the last exposure ended

    def record(self, time: int, exposure_us: int, encoder: int) -> None:
        after_us, moved = ticks_diff(time, self.trigger[0]), ticks_diff(encoder, self.trigger[1])
        self.steps += [after_us, exposure_us, moved]

    def is_over(self) -> bool:
        return self.cut_short or self.done == len(self.sequence.steps)


class Sequencer:
    """`meanwhile` is called while a light is on. It must be quick and must not allocate."""

    def __init__(
        self,
        hardware: "Hardware",
        meanwhile: "Callable[[], None]",
        on_lit: "Callable[[int, int], None]",
    ) -> None:
        self._hardware = hardware
        self._meanwhile = meanwhile
        self._on_lit = on_lit
        self._until: int | None = None  # the end of the camera's readout, or of a paced light
        self._holding = False
        self._overrun_us = 0
        self.cycle: Cycle | None = None

    def calibrate(self) -> None:
        """Time the interpreter's own share of a pulse, on pulses that leave the line low."""
        pulses = [self._pulse(False, _SLICE_US) for _ in range(4)]
        self._overrun_us = min(ticks_diff(fall, rise) for rise, fall in pulses) - _SLICE_US

    def run(self) -> bool:
        """Take the next step if it is due, and say whether it was."""
        if self._until is not None and ticks_diff(self._until, ticks_us()) > 0:
            return False
        self._until = None
        if self._holding:
            self.cut_short()
        elif self.cycle and not self.cycle.is_over():
            self._step(self.cycle)
            return True
        return False

    def rest_us(self) -> int:
        if self.cycle and (self._until is None or self.cycle.is_over()):
            return 0
        return LONGEST_REST_US if self._until is None else ticks_diff(self._until, ticks_us())

    def advance(self, number: int, step: int) -> None:
        cycle = self.cycle
        if cycle and self._holding and (number, step) == (cycle.number, cycle.done):
            self._end_light(cycle, ticks_us())
            cycle.done += 1

    def cut_short(self) -> None:
        if self.cycle and not self.cycle.is_over():
            self.cycle.cut_short = True
            if self._holding:
                self._end_light(self.cycle, ticks_us())

    def _step(self, cycle: Cycle) -> None:
        settle_us, exposure_us, *duties = cycle.sequence.steps[cycle.done]
        self._hardware.leds.light(duties)
        lit = ticks_us()
        self._wait_until(ticks_add(lit, settle_us))
        encoder = self._hardware.inputs.encoder
        if cycle.sequence.paced:
            self._holding, self._until = True, ticks_add(lit, board.LONGEST_ON_US)
            cycle.record(ticks_us(), exposure_us, encoder)
            self._on_lit(cycle.number, cycle.done)
            return
        rise, fall = self._pulse(True, exposure_us - self._overrun_us)
        self._end_light(cycle, fall)
        cycle.record(rise, ticks_diff(fall, rise), encoder)
        cycle.done += 1

    def _pulse(self, level: bool, width_us: int) -> tuple[int, int]:
        # Even a call can take its frame from the heap, and a collection would stretch the pulse.
        heap_lock()
        try:
            rise = self._hardware.trigger_camera(level)
            self._wait_until(ticks_add(rise, width_us))
            fall = self._hardware.trigger_camera(False)
        finally:
            heap_unlock()
        return rise, fall

    def _end_light(self, cycle: Cycle, now: int) -> None:
        self._hardware.leds.off()
        self._holding, self._until = False, ticks_add(now, cycle.sequence.gap_us)

    def _wait_until(self, deadline: int) -> None:
        while ticks_diff(deadline, ticks_us()) > _LAST_SLEEP_US:
            self._meanwhile()
            sleep_us(_SLICE_US)
        sleep_us(max(0, ticks_diff(deadline, ticks_us())))
