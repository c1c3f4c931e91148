"""What the camera saw of one part, before any model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectragate.imaging.meter import Meter
from spectragate.imaging.photometer import Readout
from spectragate.spectra.grid import Floats

_FAINT = 0.02  # added to a response, so that a channel near zero has no great texture


@dataclass(frozen=True, eq=False)
class Observation:
    """Arrays are (regions, channels), in the model's order. An invalid region holds NaN."""

    responses: Floats
    noise: Floats  # the responses' standard error
    texture: Floats  # the standard deviation within a region, as a share of its response
    texture_noise: Floats  # the standard error of the square of that
    light: Floats  # (channels,): what the white plate would read now, on a scale that lasts
    dirt_doubt: Floats | float = 0.0  # (regions,): the CIEDE2000 that a dirty tile may have added

    @classmethod
    def of(cls, meter: Meter, readout: Readout, dirt_doubt: Floats | float = 0.0) -> Self:
        photometer, columns = meter.photometer, meter.columns
        responses, noise = readout.responses[:, columns], readout.noise[:, columns]
        level = np.abs(responses) + _FAINT
        cells = photometer.boxes[:, 2:3] * photometer.boxes[:, 3:] / 4
        return cls(
            responses,
            noise,
            readout.spread[:, columns] / level,
            (noise / level) ** 2 * np.sqrt(2 * cells),
            (readout.gain * photometer.white_signal)[columns],
            dirt_doubt,
        )
