"""What the LED head allows."""

import numpy as np

from spectragate.errors import InputError
from spectragate.spectra.grid import Floats
from spectragate.spectra.lights import DUTY_DECIMALS

_SMALLEST_BUDGET = 0.01


def check_budget(duty_budget: float) -> None:
    if not duty_budget >= _SMALLEST_BUDGET:
        raise InputError(f"the duty budget must be {_SMALLEST_BUDGET} or more, not {duty_budget}")


def brightest(mixtures: Floats, duty_budget: float) -> Floats:
    """Scale each row up until an LED is fully on or the budget is spent."""
    load = np.maximum(mixtures.max(axis=-1), mixtures.sum(axis=-1) / duty_budget)
    steps = 10**DUTY_DECIMALS  # rounding down, so that the duties as written keep to the budget
    return np.asarray(np.floor(mixtures / load[..., None] * (steps - 0.5)) / steps)
