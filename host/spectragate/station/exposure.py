"""Finding the exposures at which the white plate fills the camera's range."""

import math

import numpy as np

from spectragate.devices.head import Head
from spectragate.errors import InputError, some
from spectragate.imaging.levels import frame_level
from spectragate.imaging.pixels import PixelFormat
from spectragate.spectra.grid import Floats
from spectragate.spectra.lights import Lights
from spectragate.station.config import ExposureSettings

_FIRST_TRY_US = 1000
_MOST_TRIES = 10
_CLIPPING = 0.97  # of full scale
_DIMMEST = 0.02  # of full scale, above the ambient light


def find_exposures(
    head: Head, lights: Lights, settings: ExposureSettings, black: float
) -> tuple[int, ...]:
    """An exposure for each light. `black` is the level of a dark frame, of full scale."""
    pixel_format = PixelFormat.parse(head.camera.info.pixel_format)
    exposures_us = _allowed(head, settings, np.full(len(lights.names), _FIRST_TRY_US))
    for _ in range(_MOST_TRIES):
        tried_us = exposures_us
        head.load(lights, tried_us.tolist())
        with head.shoot() as shot:
            ambient, *lit = (frame_level(pixels, pixel_format) for pixels in shot.pixels)
        levels = np.array(lit)
        # The ambient frame is as long as the longest, so the lights' levels cover it too.
        stretch = (settings.white_level - black) / np.maximum(levels - black, 1e-3)
        stretch[levels > _CLIPPING] = 0.25
        exposures_us = _allowed(head, settings, tried_us * stretch)
        if np.allclose(exposures_us, tried_us, rtol=0.08):
            break
    names = np.array(lights.names)
    if (levels > _CLIPPING).any():
        raise InputError(
            f"the plate clips under {some(names[levels > _CLIPPING].tolist())} even at "
            f"{tried_us.min()} us; close the lens's aperture or lower `camera.gain_db`"
        )
    own = levels - black - (ambient - black) * tried_us / tried_us.max()
    if (own < _DIMMEST).any():
        raise InputError(
            f"the camera sees next to nothing under {some(names[own < _DIMMEST].tolist())}; check "
            "that the white plate is in view, those LEDs light, and the aperture is open"
        )
    return tuple(tried_us.tolist())


def _allowed(
    head: Head, settings: ExposureSettings, wanted_us: Floats
) -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
    """The nearest exposures that are no longer: whole periods of the PWM, and of the flicker."""
    period_us = head.controller.info.pwm_period_us
    shortest_us, longest_us = head.exposure_range_us()
    if head.camera.info.timing == "shared":
        wanted_us = np.full_like(wanted_us, wanted_us.min())
    step_us = 1e6 / (2 * settings.mains_hz) if settings.mains_hz else period_us
    fewest = math.ceil(shortest_us / step_us)
    most = max(fewest, min(longest_us, settings.longest_us) // step_us)
    spans_us = np.clip(wanted_us // step_us, fewest, most) * step_us
    return np.asarray(np.rint(spans_us / period_us) * period_us, np.int64)
