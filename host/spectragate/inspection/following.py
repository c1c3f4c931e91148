"""Reading regions that follow a moving part, whose ambient frame saw it in yet another place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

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

    def read(
        self,
        frames: Sequence[Pixels],
        exposures_us: ArrayLike | None = None,
        ambient: Pixels | None = None,
        ambient_us: float | None = None,
        shifts: ArrayLike | None = None,
    ) -> Readout:
        if shifts is None:
            return super().read(frames, exposures_us, ambient, ambient_us)
        then, now = np.asarray(shifts)[0], np.asarray(shifts)[1:]
        here = super().read(frames, exposures_us, ambient, ambient_us, now)
        ahead = super().read(frames, exposures_us, ambient, ambient_us, 2 * now - then)
        both = super().read(frames, exposures_us, None, None, now)
        with np.errstate(divide="ignore", invalid="ignore"):
            taken_off = both.responses * both.gain / here.gain - here.responses
        # The two pieces' contrast, with the room light left on both so that it cancels.
        own, other = (np.maximum(r.responses + taken_off, _FAINT) for r in (here, ahead))
        shortfall = taken_off * (np.minimum(own / other, _MOST_CONTRAST) - 1)
        # A piece that cannot be read, as beyond the frame, is taken to be like the region.
        return replace(here, responses=here.responses - np.nan_to_num(shortfall))
