"""The parts of MicroPython's rp2 port that the firmware uses, on a simulated world."""

from .usb import FIFO_BYTES
from .world import Reset, World

try:
    from micropython import heap_lock, heap_unlock
except ImportError:  # CPython's heap has no lock
    heap_lock = heap_unlock = lambda: None

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Callable

_CLOCK_HZ = 125_000_000
_TICKS_PERIOD = 1 << 30
_POLLIN, _POLLOUT = 1, 4

_world: World
_slice_periods: dict[int, int] = {}
_heap_locked = False


def _set_heap_lock(locked: bool) -> bool:
    """Returns the state before. The lock binds the firmware, and not the world around it."""
    global _heap_locked
    before, _heap_locked = _heap_locked, locked
    if locked != before:
        (heap_lock if locked else heap_unlock)()
    return before


class Pin:
    IN, OUT, PULL_DOWN, IRQ_FALLING, IRQ_RISING = 0, 1, 2, 4, 8

    def __init__(self, number: int, mode: int = IN, pull: int = 0, value: int = 0) -> None:
        self.number = number
        if mode == Pin.OUT:
            self.value(value)

    def value(self, level: "int | None" = None) -> int:
        present = _world.levels.get(self.number, 0)
        if level is not None and level != present:
            locked = _set_heap_lock(False)
            _world.levels[self.number] = int(level)
            _world.report("level", self.number, int(level))
            _set_heap_lock(locked)
        return present

    def irq(self, handler: "Callable[[Pin], None]", trigger: int, hard: bool) -> None:
        def on_edge(level: int) -> None:
            if trigger & (Pin.IRQ_RISING if level else Pin.IRQ_FALLING):
                locked = _set_heap_lock(hard)
                handler(self)
                _set_heap_lock(locked)

        _world.interrupts[self.number] = on_edge


class PWM:
    """A counter of clock cycles, which two neighbouring pins share."""

    def __init__(self, pin: Pin, freq: int, duty_u16: int) -> None:
        self._pin = pin.number
        self._high = -1
        self.freq(freq)
        self.duty_u16(duty_u16)

    def freq(self, hertz: int) -> None:
        _slice_periods[self._pin // 2 % 8] = _CLOCK_HZ // hertz

    def duty_u16(self, duty: int) -> None:
        period = _slice_periods[self._pin // 2 % 8]
        divider = (period + 65534) // 65535  # the counter has 16 bits
        high = (duty * (period // divider) + 32767) // 65535 * divider
        if high != self._high:
            self._high = high
            _world.report("pwm", self._pin, high, period)


class Timer:
    ONE_SHOT = 0

    def init(self, mode: int, tick_hz: int, period: int, callback: object) -> None:
        _world.timer_us = _world.now_us + period * 1_000_000 // tick_hz

    def deinit(self) -> None:
        _world.timer_us = 0


class Poll:
    def register(self, stream: object, events: int) -> None:
        self._reading = events == _POLLIN

    def poll(self, timeout_ms: int) -> bool:
        return bool(_world.usb.received) if self._reading else len(_world.usb.unsent) < FIFO_BYTES


class Module:
    def __init__(self, **members: object) -> None:
        for name, member in members.items():
            setattr(self, name, member)


def _sleep_us(duration_us: int) -> None:
    locked = _set_heap_lock(False)
    _world.sleep(duration_us)
    _set_heap_lock(locked)


def _reset() -> None:
    raise Reset


def _ticks_diff(end: int, start: int) -> int:
    return (end - start + _TICKS_PERIOD // 2) % _TICKS_PERIOD - _TICKS_PERIOD // 2


def modules(world: World, wrap_us: int) -> dict[str, Module]:
    """Modules by name, for a board whose ticks first wrap at `wrap_us` on the world's clock."""
    global _world
    _world = world
    return {
        "machine": Module(
            Pin=Pin,
            PWM=PWM,
            Timer=Timer,
            idle=world.idle,
            reset=_reset,
            disable_irq=lambda: 0,  # interrupts come only during sleeps
            enable_irq=lambda state: None,
        ),
        "micropython": Module(
            kbd_intr=lambda code: setattr(world.usb, "interrupt_character", code),
            heap_lock=lambda: _set_heap_lock(True),
            heap_unlock=lambda: _set_heap_lock(False),
        ),
        "select": Module(poll=Poll, POLLIN=_POLLIN, POLLOUT=_POLLOUT),
        "sys": Module(stdin=world.usb, stdout=world.usb),
        "time": Module(
            sleep_us=_sleep_us,
            ticks_us=lambda: (world.read_clock() - wrap_us) % _TICKS_PERIOD,
            ticks_add=lambda ticks, delta: (ticks + delta) % _TICKS_PERIOD,
            ticks_diff=_ticks_diff,
        ),
    }
