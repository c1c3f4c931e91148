"""How far a part moves between frames."""

import numpy as np
from scipy.signal import correlate

from spectragate.spectra.grid import Floats

_LEAST_LIKENESS = 0.5


def displacement(first: Floats, second: Floats, third: Floats) -> Floats | None:
    """The move, as (x, y), from each of three evenly spaced pictures to the next.

    Differences between pictures hold nothing of what stands still: the tile, uneven light and the
    sensor's own pattern. None where the two differences are not one thing in two places.
    """
    early, late = second - first, third - second
    early, late = early - early.mean(), late - late.mean()
    likeness = correlate(late, early, mode="same", method="fft")
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    height, width = likeness.shape
    power = np.sqrt((early**2).sum() * (late**2).sum())
    inside = 0 < row < height - 1 and 0 < column < width - 1
    if not inside or likeness[row, column] <= _LEAST_LIKENESS * power:
        return None
    x = column - width // 2 + _apex(likeness[row, column - 1 : column + 2])
    y = row - height // 2 + _apex(likeness[row - 1 : row + 2, column])
    return np.array([x, y])


def _apex(three: Floats) -> float:
    """Where a peak lies from the middle value. Sharp edges make it a gable, not a parabola."""
    before, top, after = three
    return float((after - before) / (2 * (top - min(before, after)) + 1e-30))
