"""The numbers that both sides give a meaning to. docs/controller.md lists the messages."""

VERSION = 1  # the framing, `hello`, `quit` and the start of hello's reply never change

FULL_DUTY = 65535

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Final

# Sent as their position.
SOURCES: "Final" = ("sensor", "timer", "distance", "host")
MODES = ("monitor", "signal", "gate")
OUTPUTS = ("ready", "valid", "pass", "alarm", "gate")

# The first value of a reply.
DONE = 0
BUSY = 1
NO_SEQUENCE = 2
STEP_COUNT = 3
OVER_BUDGET = 4
TOO_LONG = 5
PART_PERIOD = 6
OUT_OF_RANGE = 7
