"""Reading regions that follow a moving part, whose ambient frame saw it in yet another place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from spectragate.imaging.cycle import Cycle, check_shifts
from spectragate.imaging.photometer import Photometer, Readout
from spectragate.imaging.pixels import Pixels

_FAINT = 0.005  # of a response: below it a ratio is only noise
_MOST_CONTRAST = 4.0  # the ambient frame's noise grows by the same factor


class FollowingPhotometer(Photometer):
    """Its `shifts` have a first row for the ambient frame, and then one for each light.

    Room light is uneven, so it is read where each light's region lies. When the ambient frame was
    taken, a piece further ahead on the part lay there. The light's own frame shows how much
    lighter or darker that piece is, and the room light is scaled by as much.
    """

    def cycle(
        self,
        frames: Sequence[Pixels],
        exposures_us: ArrayLike | None = None,
        ambient: Pixels | None = None,
        ambient_us: float | None = None,
        shifts: ArrayLike | None = None,
    ) -> Cycle:
        if shifts is None:
            return super().cycle(frames, exposures_us, ambient, ambient_us)
        then, now = np.asarray(shifts)[:1], np.asarray(shifts)[1:]
        cycle = super().cycle(frames, exposures_us, ambient, ambient_us, now)
        earlier = check_shifts(then.repeat(len(now), axis=0), self.flat.lights)
        return replace(cycle, ambient_shifts=earlier)

    def read_cycle(self, cycle: Cycle) -> Readout:
        here = super().read_cycle(cycle)
        if cycle.shifts.tolist() == cycle.ambient_shifts.tolist():
            return here
        ahead = super().read_cycle(replace(cycle, shifts=2 * cycle.shifts - cycle.ambient_shifts))
        both = super().read_cycle(cycle.with_room_light())
        with np.errstate(divide="ignore", invalid="ignore"):
            taken_off = both.responses * both.gain / here.gain - here.responses
        # The two pieces' contrast, with the room light left on both so that it cancels.
        own, other = (np.maximum(r.responses + taken_off, _FAINT) for r in (here, ahead))
        shortfall = taken_off * (np.minimum(own / other, _MOST_CONTRAST) - 1)
        # A piece that cannot be read, as beyond the frame, is taken to be like the region.
        return replace(here, responses=here.responses - np.nan_to_num(shortfall))
