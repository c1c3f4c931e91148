"""What makes a training set unusable, and how to tell the user."""

import numpy as np

from spectragate.errors import InputError, some
from spectragate.spectra.tables import Responses, Spectra

MIN_SAMPLES = 16
MAX_SAMPLES = 100_000
MAX_CHANNELS = 128

_LEAST_CORRELATION = 0.7  # a channel that sees the samples at all passes 0.9 with some band


def check_training_set(responses: Responses, reference: Spectra, least_samples: int) -> None:
    """The tables hold the same samples in the same order."""
    source, (samples, channels) = responses.source, responses.values.shape
    if samples > MAX_SAMPLES or not 0 < channels <= MAX_CHANNELS:
        raise InputError(
            f"{source} has {samples} samples in {channels} channels; training takes up to "
            f"{MAX_SAMPLES} samples in 1 to {MAX_CHANNELS} channels"
        )
    if (different := len(np.unique(reference.reflectance, axis=0))) < least_samples:
        raise InputError(
            f"too few samples: {source} has {different} with different references, and this "
            f"method needs {least_samples}; measure a larger chart"
        )
    if dead := [responses.channels[c] for c in np.flatnonzero(np.ptp(responses.values, 0) == 0)]:
        raise InputError(
            f"{source}: channel {some(dead)} is dead or saturated: it reads the same for every "
            "sample; check the light and the exposure, or remove the column"
        )
    scores = responses.values - responses.values.mean(axis=0)
    scores /= np.linalg.norm(scores, axis=0)
    for first, second in np.argwhere(np.triu(scores.T @ scores > 1 - 1e-12, 1)):
        raise InputError(
            f"{source}: channel {responses.channels[second]!r} is a duplicate of "
            f"{responses.channels[first]!r}; remove one of the columns"
        )
    bands = reference.reflectance - reference.reflectance.mean(axis=0)
    if not (scores.T @ bands > _LEAST_CORRELATION * np.linalg.norm(bands, axis=0)).any():
        raise InputError(
            f"no channel of {source} follows the spectra in {reference.source}; check that each "
            "name stands for the same sample in both, and that the chart was the right way up"
        )
