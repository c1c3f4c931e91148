"""What the references read at one moment, and how far they have drifted between two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from spectragate.calibration.leds import LedTable
from spectragate.spectra.grid import Floats

# The tile cancels a change in the LEDs' power, but not in their spectra. That shows as a change in
# the balance of the channels, and does to a colour what so many nanometres' shift would.
_NM_PER_IMBALANCE, _NM_PER_ODD, _NM_PER_RECOLOURED = 6.0, 80.0, 1200.0
_DOUBLING_IMBALANCE = 0.28  # the farther the LEDs have gone, the less is known of how


class ReferenceLevels(msgspec.Struct, frozen=True):
    """What the references read at one moment. None is for one that is absent or unreadable."""

    plate: float | None  # over the tile, at the last standardization
    witness: float | None = 0.0  # over what was learnt
    noise: float = 0.0  # how far the witness may be off by chance
    slack: float = 0.0  # and by stray light, which is alike for like parts
    by_group: tuple[float, ...] = ()  # the witness for each light or, with no tile, each channel
    leds: LedTable = ()  # at the last standardization


class ReferenceState(NamedTuple):
    light: Floats  # (channels,): what the plate of the last standardization would read now
    levels: ReferenceLevels
    jolt: float = 0.0  # how unequally the lights on the tile differ from the cycles just before


class Drift(NamedTuple):
    """What lies between two states of the references."""

    scale: float = 0.0  # the most by which the responses may have moved
    imbalance: float = 0.0  # the most that one channel's light has changed against another's
    odd: float = 0.0  # the largest change of a channel that dimming and warming do not explain
    plate: float = 0.0  # what the plate has lost against the tile
    dirt: float | None = None  # what the tile has lost for certain, if a witness says
    loss: float = 0.0  # of the light on the tile
    split: float = 0.0  # between the lights, as when the room's light changes within a cycle
    witnessed: bool = False  # at both times, the witness was seen as it was learnt
    recoloured: float = 0.0  # see `leds.recoloured`

    @property
    def shift_nm(self) -> float:
        """The shift of a spectrum that would move its colour as the change of the LEDs may."""
        imbalance = self.imbalance * (1 + self.imbalance / _DOUBLING_IMBALANCE)
        by_balance = math.hypot(_NM_PER_IMBALANCE * imbalance, _NM_PER_ODD * self.odd)
        return math.hypot(by_balance, _NM_PER_RECOLOURED * self.recoloured)


NO_DRIFT = Drift()


def mean_levels(levels: Sequence[ReferenceLevels | None]) -> ReferenceLevels | None:
    """The mean of the references' levels in several cycles under one calibration."""
    if not (known := [one for one in levels if one is not None]):
        return None
    if not (seen := [(m.witness, m.noise, m.slack) for m in known if m.witness is not None]):
        return known[0]
    witness, noise, slack = np.mean(seen, axis=0).tolist()
    by_group = np.mean([m.by_group for m in known if m.witness is not None], axis=0).tolist()
    noise /= math.sqrt(len(seen))
    return ReferenceLevels(known[0].plate, witness, noise, slack, tuple(by_group), known[0].leds)
