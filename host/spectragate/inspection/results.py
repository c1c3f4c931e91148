"""A reading and its judgement, region by region, as a measurement gives them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectragate.colorimetry import indices
from spectragate.colorimetry.formulas import COMPONENTS
from spectragate.colorimetry.swatches import swatches
from spectragate.contract.messages import Deciding, OtherIlluminant, RegionResult
from spectragate.imaging.meter import Reading
from spectragate.inspection.job import Job
from spectragate.inspection.judge import Judge
from spectragate.inspection.judgement import Comparison, Judgement
from spectragate.spectra.grid import Floats, Mask

_Columns = dict[str, list[Any]]  # for fields of a `RegionResult`, each valid region's value
_COMPARED = "dl", "da", "db", "dc", "dh", "difference", "difference_uncertainty"


def region_results(judge: Judge, reading: Reading, judgement: Judgement) -> list[RegionResult]:
    valid = np.array([verdict != "invalid" for verdict in judgement.verdicts])
    columns = _colours(judge, reading, valid)
    if judgement.comparison is not None:
        columns |= _differences(judge.behind(judgement), reading, judgement.comparison, valid)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return [
        RegionResult(
            name=region.name,
            verdict=verdict,
            flags=(*findings, *flags),
            **({} if verdict == "invalid" else next(rows)),
        )
        for region, verdict, findings, flags in zip(
            judge.regions, judgement.verdicts, judgement.flags, reading.flags, strict=True
        )
    ]


def reasons_of(judgement: Judgement, regions: Sequence[RegionResult]) -> tuple[str, ...]:
    """The flags of whatever gave the part its verdict."""
    if (verdict := judgement.verdict) in ("pass", "measured"):
        return ()
    overall = [reason for finding, reason in judgement.overall if finding == verdict]
    flags = [flag for region in regions if region.verdict == verdict for flag in region.flags]
    return tuple(dict.fromkeys([*overall, *flags]))


def deciding_of(judge: Judge, judgement: Judgement) -> Deciding | None:
    """The difference that fails a part most surely or, if none does, that comes nearest to it."""
    if (found := judgement.comparison) is None or judgement.verdict == "invalid":
        return None
    judge, least = judge.behind(judgement), found.difference - found.uncertainty
    ranking = least if least.max() > judge.job.tolerance else found.difference + found.uncertainty
    at = illuminant, region = divmod(int(ranking.argmax()), len(judge.regions))
    component = judge.formula.leading(judge.standard_lab[at], found.components[at])
    return Deciding(
        region=judge.regions[region].name,
        illuminant=judge.job.illuminants[illuminant],
        difference=_rounded(found.difference[at][None])[0],
        difference_uncertainty=_rounded(found.uncertainty[at][None])[0],
        component=component,
        component_value=_rounded(found.components[at])[COMPONENTS.index(component)],
    )


def sorting_of(job: Job, judgement: Judgement) -> dict[str, Any]:
    """The fields of a measurement that tell how its part was sorted, if it was."""
    if judgement.sorting is None or judgement.verdict == "invalid":
        return {}
    nearest, runner_up = (job.standards[place] for place in judgement.sorting)
    return {
        "standard": nearest.name,
        "standard_revision": nearest.revision,
        "sorted_as": nearest.name if judgement.passes else None,
        "runner_up": runner_up.name,
    }


def _colours(judge: Judge, reading: Reading, valid: Mask) -> _Columns:
    reflectance = reading.reflectance[valid]
    columns = dict(zip("Lab", _rounded(reading.lab[valid].T), strict=True))
    if "yellowness" in judge.job.indices:
        columns["yellowness"] = _rounded(indices.yellowness(reflectance, judge.job.observer))
    return columns | {
        "reflectance": reflectance.round(5).tolist(),
        "uncertainty": _rounded(reading.uncertainty[valid]),
        "srgb": swatches(reflectance),
    }


def _differences(judge: Judge, reading: Reading, found: Comparison, valid: Mask) -> _Columns:
    job, signed = judge.job, found.components[:, valid]
    first = np.concatenate([found.components[0].T, found.difference[:1], found.uncertainty[:1]])
    columns = dict(zip(_COMPARED, _rounded(first[:, valid]), strict=True))
    if others := job.illuminants[1:]:
        metamerism = indices.metamerism(signed[0, :, :3], signed[1:, :, :3])
        sizes = found.difference[1:, valid], found.uncertainty[1:, valid], metamerism
        figures = np.array([*sizes, *np.moveaxis(signed[1:, :, :3], -1, 0)])
        columns["other_illuminants"] = [
            tuple(OtherIlluminant(name, *row) for name, row in zip(others, region, strict=True))
            for region in _rounded(figures.T)
        ]
    if judge.strength is not None:
        figures = judge.strength.read(reading.reflectance, found.uncertainty[0])
        columns["strength"], columns["strength_uncertainty"] = _rounded(figures[:, valid])
    if job.shade_steps is not None:
        columns["shade"] = indices.shades(signed[0], job.shade_steps)
    return columns


def _rounded(values: Floats) -> list[Any]:
    return list(values.round(3).tolist())
