"""Warning of a drifting process while its parts still pass."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectragate.contract.messages import Verdict
from spectragate.inspection.judge import Judge
from spectragate.inspection.judgement import Comparison, Judgement
from spectragate.spectra.grid import Floats

_WEIGHT = 0.2  # of the newest part: the average scatters a third as much as single parts do
_FARTHEST = 1.5  # in tolerances: a part counts as no farther off, so a stray one raises nothing
_CLEARS_AT = 0.8  # of the level that raises the warning
_LATEST = 5  # parts, of which the warning tells
_WORDS = ("darker", "lighter"), ("greener", "redder"), ("bluer", "yellower")


class _Part(NamedTuple):
    """One part's regions, under the job's first illuminant."""

    read: NDArray[np.bool_]
    difference: Floats  # 0 where a region was not read
    components: Floats
    average: Floats  # with this part in it


class Trend:
    """An exponentially weighted moving average of each region's dL, da and db.

    The average is capped, so it only decides when to warn. The warning's figures are the parts'.
    """

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self._limit = _FARTHEST * judge.job.tolerance
        self._average = np.zeros((len(judge.regions), 3))
        self._latest: deque[_Part] = deque(maxlen=_LATEST)
        self.warning: str | None = None
        self.far_off = False  # whether the warning tells of parts beyond the cap

    def add(self, *judgements: Judgement) -> None:
        """Take in parts, in the order in which they came.

        The formula costs no more for several parts than for one.
        """
        parts = [self._follow(j.verdicts, j.comparison) for j in judgements if j.comparison]
        if not parts or self.judge.job.sort:  # mixed product has no one standard to drift from
            return
        job, standard = self.judge.job, self.judge.standard_lab[0]
        averages = np.array([part.average for part in parts])
        shares = self.judge.formula(standard, standard + averages) / job.tolerance
        for part, used in zip(parts, shares, strict=True):
            if part.read.any():
                self._latest.append(part)
            if (most := used.max()) < _CLEARS_AT * job.drift_warning:
                self.warning, self.far_off = None, False
            elif self.warning is not None or most >= job.drift_warning:
                self._warn(int(used.argmax()))

    def _follow(self, verdicts: tuple[Verdict, ...], comparison: Comparison) -> _Part:
        read = np.array([verdict != "invalid" for verdict in verdicts])
        difference = np.where(read, comparison.difference[0], 0)
        components = comparison.components[0, :, :3]
        step = components / np.maximum(difference / self._limit, 1)[:, None] - self._average
        self._average = np.where(read[:, None], self._average + _WEIGHT * step, self._average)
        return _Part(read, difference, components, self._average)

    def _warn(self, region: int) -> None:
        """Each new wording is published, so it changes only when the kind of trouble does."""
        far = [part for part in self._latest if part.difference.max() > self._limit]
        if self.warning is None or (self.far_off and not far):
            self.warning = self._describe_far(far) if far else self._describe_drift(region)
            self.far_off = bool(far)
        elif not self.far_off and len(far) > 1:
            self.warning, self.far_off = self._describe_far(far), True

    def _describe_drift(self, region: int) -> str | None:
        if not (read := [part.components[region] for part in self._latest if part.read[region]]):
            return None
        way, figures = _in_words(np.mean(read, axis=0))
        parts = f"{len(read)} parts had on average" if len(read) > 1 else "part had"
        return (
            f"the region {self.judge.regions[region].name!r} is drifting {way}: when this was "
            f"noticed, the last {parts} {figures}; correct the process"
        )

    def _describe_far(self, far: list[_Part]) -> str:
        farthest = max(far, key=lambda part: part.difference.max())
        region = int(farthest.difference.argmax())
        way, figures = _in_words(farthest.components[region])
        return (
            f"the colour is far off: when this was noticed, {len(far)} of the last "
            f"{len(self._latest)} parts lay beyond {_FARTHEST:g} times the tolerance of "
            f"{self.judge.job.tolerance:g}, and the farthest was {way} by dE "
            f"{farthest.difference[region]:.2f} in the region {self.judge.regions[region].name!r} "
            f"({figures}); check that the job is the right one for these parts, and check the "
            "process"
        )


def _in_words(components: Floats) -> tuple[str, str]:
    """The main direction of a dL, da and db, and the three figures."""
    axis = int(np.abs(components).argmax())
    figures = "dL {:+z.2f}, da {:+z.2f}, db {:+z.2f}".format(*components)
    return _WORDS[axis][int(components[axis] > 0)], figures
