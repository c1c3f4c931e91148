"""The pins. Making a `Hardware` drives every one of them to its safe level."""

from machine import PWM, Pin, Timer, disable_irq, enable_irq, idle

from spectragate_firmware import board
from spectragate_firmware.ticks import Odometer, ticks_add, ticks_us

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    Stamp = tuple[int, int]  # the clock and the encoder at one instant, both wrapped


class Output:
    """A line to the PLC or the gate, which a wiring check can hold at a level of its own."""

    def __init__(self, pin: int) -> None:
        self._pin = Pin(pin, Pin.OUT, value=0)
        self._level = False
        self._held: bool | None = None

    def set(self, level: bool) -> None:
        self._level = level
        self._pin.value(level if self._held is None else self._held)

    def hold(self, level: "bool | None") -> None:
        self._held = level
        self.set(self._level)


class Leds:
    def __init__(self) -> None:
        self._channels = [PWM(Pin(pin), freq=20_000, duty_u16=0) for pin in board.LEDS]

    def set_frequency(self, hertz: int) -> None:
        for channel in self._channels:
            channel.freq(hertz)

    def light(self, duties: list[int]) -> None:
        for index, channel in enumerate(self._channels):
            channel.duty_u16(duties[index])

    def off(self) -> None:
        for channel in self._channels:
            channel.duty_u16(0)  # deinit() would freeze the pin at whatever level it had


class Inputs:
    """The part sensor and the encoder, followed by interrupts, which must not allocate."""

    def __init__(self) -> None:
        self.encoder = 0
        self.edges = 0
        self._new_edges = 0
        self._first_us = self._first_encoder = self._last_us = self._last_encoder = 0
        self.sensor = Pin(board.PART_SENSOR, Pin.IN, Pin.PULL_DOWN)
        self.a = Pin(board.ENCODER_A, Pin.IN, Pin.PULL_DOWN)
        self.b = Pin(board.ENCODER_B, Pin.IN, Pin.PULL_DOWN)
        self._a_level = self.a.value()
        self.sensor.irq(self._on_sensor, Pin.IRQ_RISING, hard=True)
        self.a.irq(self._on_encoder, Pin.IRQ_RISING | Pin.IRQ_FALLING, hard=True)

    def stamp(self) -> "Stamp":
        return ticks_us(), self.encoder

    def take_edges(self) -> "tuple[int, Stamp, Stamp] | None":
        """The sensor's edges since the last call: how many, the first and the last."""
        if not self._new_edges:
            return None
        state = disable_irq()
        count, self._new_edges = self._new_edges, 0
        first_us, first_encoder = self._first_us, self._first_encoder
        last_us, last_encoder = self._last_us, self._last_encoder
        enable_irq(state)
        self.edges += count
        return count, (first_us, first_encoder), (last_us, last_encoder)

    def _on_sensor(self, _: Pin) -> None:
        self._last_us = ticks_us()
        self._last_encoder = self.encoder
        if not self._new_edges:
            self._first_us = self._last_us
            self._first_encoder = self._last_encoder
        self._new_edges += 1

    def _on_encoder(self, _: Pin) -> None:
        # Both edges count, with their direction, so a belt that trembles on an edge gets nowhere.
        level = self.a.value()
        if level != self._a_level:  # or else two quick edges came as one interrupt
            self._a_level = level
            self.encoder = ticks_add(self.encoder, 1 if level != self.b.value() else -1)


class Hardware:
    def __init__(self) -> None:
        self.leds = Leds()
        self._camera_trigger = Pin(board.CAMERA_TRIGGER, Pin.OUT, value=0)
        self.outputs = {name: Output(pin) for name, pin in board.OUTPUTS.items()}
        self.inputs = Inputs()
        self.clock = Odometer(ticks_us())
        self.belt = Odometer(0)
        self._timer = Timer()

    def trigger_camera(self, level: bool) -> int:
        """Set the trigger line and return the time, with no interrupt between the two."""
        state = disable_irq()
        self._camera_trigger.value(level)
        now: int = ticks_us()
        enable_irq(state)
        return now

    def make_safe(self) -> None:
        """Dark, rejecting, and with the alarm on."""
        self.leds.off()
        self.trigger_camera(False)
        for name, output in self.outputs.items():
            output.set(name == "alarm")
        self.release_outputs()

    def release_outputs(self) -> None:
        for output in self.outputs.values():
            output.hold(None)

    def rest(self, longest_us: int) -> None:
        """Sleep until an interrupt: from a pin, from USB, or from the timer set here."""
        if longest_us > 0:
            self._timer.init(
                mode=Timer.ONE_SHOT, tick_hz=1_000_000, period=longest_us, callback=_wake
            )
            idle()
            self._timer.deinit()  # or it could go off during an exposure
        self.clock.follow(ticks_us())
        self.belt.follow(self.inputs.encoder)


def _wake(_: Timer) -> None:
    """The interrupt itself is all that is wanted."""
