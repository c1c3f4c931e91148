"""A standard as the page draws it: its colour, its spectrum, and how far a part may stray."""

from functools import lru_cache

import msgspec
import numpy as np

from spectragate.colorimetry.formulas import Formula
from spectragate.colorimetry.swatches import swatches
from spectragate.inspection.judge import Judge
from spectragate.spectra.grid import Floats

_TURN = np.radians(np.arange(0, 360, 5))
_AROUND = np.column_stack([np.zeros_like(_TURN), np.cos(_TURN), np.sin(_TURN)])
_DARKER_LIGHTER = np.array([[-1.0, 0, 0], [1, 0, 0]])
_ROUNDS = 8
_FARTHEST = 200.0


class Target(msgspec.Struct, frozen=True):
    reflectance: list[float]
    lab: list[float]
    srgb: str
    outline: list[list[float]]  # the limit as (da, db), at the standard's lightness
    lightness: list[float]  # the lowest and the highest dL, at its a and b


@lru_cache(maxsize=1)
def targets(judge: Judge) -> list[Target]:
    """One for each region, under the job's first illuminant; none if there is no standard."""
    if judge.standard is None:
        return []
    spectra, lab, job = judge.standard.reflectance, judge.standard_lab[0], judge.job
    outlines = _limits(job.difference, job.tolerance, lab, _AROUND)[..., 1:]
    lightness = _limits(job.difference, job.tolerance, lab, _DARKER_LIGHTER)[..., 0]
    columns = (
        *(spectra.round(5).tolist(), lab.round(3).tolist(), swatches(spectra)),
        *(outlines.round(3).tolist(), lightness.round(3).tolist()),
    )
    return [Target(*row) for row in zip(*columns, strict=True)]


def _limits(formula: Formula, tolerance: float, lab: Floats, directions: Floats) -> Floats:
    """(regions, directions, 3): the step from each standard that uses up the tolerance.

    Every formula grows nearly in proportion to a step, so rescaling the step converges quickly.
    """
    standards = np.repeat(lab[:, None], len(directions), axis=1)
    lengths = np.full((*standards.shape[:2], 1), tolerance, float)
    for _ in range(_ROUNDS):
        used = formula(standards, standards + lengths * directions)[..., None] / tolerance
        lengths = lengths / np.maximum(used, lengths / _FARTHEST)
    return np.asarray(lengths * directions)
