"""Training a model from a table of responses and the references of the same samples."""

from collections.abc import Callable

import numpy as np

from spectragate.colorimetry.agreement import agreement, colour_errors
from spectragate.errors import InputError
from spectragate.models.linear import least_squares
from spectragate.models.matching import canonical_order, under_lights
from spectragate.models.model import Model, Training
from spectragate.models.uncertainty import fit_error_model
from spectragate.spectra.lights import Lights
from spectragate.spectra.tables import Responses, Spectra

DEFAULT = "least-squares"
METHODS = {"least-squares": least_squares}
FOLDS = 5


def train(
    responses: Responses,
    reference: Spectra,
    method: str = DEFAULT,
    lights: Lights | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Model:
    """Rows are matched by name. `lights` picks their columns, or mixes a table of single LEDs."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    if (lights := lights or responses.setup.lights) is not None:
        responses = under_lights(responses, lights)
    names = sorted(responses.names)
    values = responses.select(names).values[:, canonical_order(responses.channels)]
    reflectance = reference.select(names).reflectance
    folds = np.random.default_rng(seed).permutation(len(names)) % FOLDS
    held_out = np.empty_like(reflectance)
    for fold in range(FOLDS):
        out = folds == fold
        held_out[out] = METHODS[method](values[~out], reflectance[~out]).apply(values[out])
    return Model(
        responses.channels,
        responses.setup,
        responses.white is not None,
        reference.conditions,
        Training(method, seed, len(names), agreement(held_out, reflectance)),
        METHODS[method](values, reflectance),
        fit_error_model(values, held_out, colour_errors(held_out, reflectance)),
    )
