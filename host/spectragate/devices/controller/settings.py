"""The `[controller]` table of station.toml."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

CHANNELS = 16

# The firmware compares times and encoder counts that wrap at 2^30, so spans stay far below it.
_Milliseconds = Annotated[int, Meta(ge=1, le=120_000)]
_Counts = Annotated[int, Meta(ge=1, le=100_000_000)]
_Name = Annotated[str, Meta(min_length=1)]


class GateSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What is done with verdicts: `[controller.gate]`."""

    mode: Literal["monitor", "signal", "gate"] = "monitor"
    # gate: from the trigger to the part's arrival. signal: how long a verdict is waited for.
    delay_ms: _Milliseconds = 1000
    # gate: how long a part takes to go through. signal: the width of the `valid` pulse.
    hold_ms: Annotated[int, Meta(ge=1, le=4000)] = 50
    # The same two by encoder, for a gate on a belt whose speed varies.
    delay_counts: _Counts | None = None
    hold_counts: _Counts | None = None

    def __post_init__(self) -> None:
        if (self.delay_counts is None) != (self.hold_counts is None):
            raise ValueError("set both delay_counts and hold_counts, or neither")
        if self.delay_counts is not None and self.mode == "signal":
            raise ValueError("mode 'signal' goes by time: remove delay_counts and hold_counts")


class ControllerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    port: _Name | None = None  # best a name under /dev/serial/by-id, which survives replugging
    leds: Annotated[tuple[_Name, ...], Meta(min_length=1, max_length=CHANNELS)] = tuple(
        f"led{channel + 1:02}" for channel in range(CHANNELS)
    )  # the LED on each PWM channel, in order
    trigger: Literal["sensor", "timer", "distance", "host"] = "sensor"
    interval_ms: _Milliseconds = 1000  # between cycles, for the timer
    interval_counts: _Counts = 1000  # between cycles, for distance
    settle_us: Annotated[int, Meta(ge=0, le=100_000)] = 500  # from light on to exposure
    pwm_hz: Annotated[int, Meta(ge=1000, le=100_000)] = 20_000
    # The largest sum of duties in one light. None is the board file's, which this can only lower.
    duty_budget: Annotated[float, Meta(gt=0, le=CHANNELS)] | None = None
    gate: GateSettings = GateSettings()

    def __post_init__(self) -> None:
        if len(set(self.leds)) < len(self.leds):
            raise ValueError("leds names an LED twice")
        if 1_000_000 % self.pwm_hz:
            raise ValueError("pwm_hz must give a period of whole microseconds, as 20000 does")
        if self.settle_us * self.pwm_hz < 1_000_000:
            raise ValueError("settle_us must be at least one PWM period, for a duty to take hold")
