"""The response formula: from a sensor's codes to a ratio to the white plate.

    response = (lit - dark - ambient_share * (ambient - dark) - stray) / (white * light)

Regions, maps, pictures and the flat field all take it from here. It is plain arithmetic, so it
runs on NumPy arrays and is compiled into the kernels alike. It comes in steps, because a kernel
averages a cell's pixels between them. Every code is first made `linear`.
"""

from typing import Any

Values = Any  # arrays that broadcast against each other or, in a kernel, single numbers


def linear(code: Values, bend: Values) -> Values:
    """Straighten the sensor's curve. `bend` holds the weights of the code's powers 2 to 5."""
    return code * (1 + code * (bend[0] + code * (bend[1] + code * (bend[2] + code * bend[3]))))


def less_ambient(lit: Values, ambient: Values, ambient_share: Values) -> Values:
    """Take the room's light off a lit frame. The same share of the dark level goes with it."""
    return lit - ambient_share * ambient


def signal_of(level: Values, dark: Values, ambient_share: Values) -> Values:
    """Take what is left of the dark level off the result of `less_ambient`."""
    return level - (1 - ambient_share) * dark


def response_of(signal: Values, stray: Values, white: Values, light: Values) -> Values:
    """Divide a signal by the plate's. `light` is how much light it had, with 1 for the plate's."""
    return (signal - stray) / (white * light)
