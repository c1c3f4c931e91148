"""Warning of a drifting process while its parts still pass."""

import numpy as np

from spectragate.inspection.judge import Judge
from spectragate.inspection.judgement import Judgement

_WEIGHT = 0.2  # of the newest part: the average scatters a third as much as single parts do
_FARTHEST = 1.5  # in tolerances: a part counts as no farther off, so a stray one raises nothing
_CLEARS_AT = 0.8  # of the level that raises the warning
_WORDS = ("darker", "lighter"), ("greener", "redder"), ("bluer", "yellower")


class Trend:
    """An exponentially weighted moving average of each region's dL, da and db."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._average = np.zeros((len(judge.regions), 3))
        self.warning: str | None = None

    def add(self, judgement: Judgement) -> None:
        if (comparison := judgement.comparison) is None:
            return
        job, standard = self._judge.job, self._judge.standard_lab[0]
        read = np.array(judgement.verdicts) != "invalid"
        beyond = np.maximum(comparison.difference[0] / (_FARTHEST * job.tolerance), 1)
        signed = comparison.components[0, :, :3] / beyond[:, None]
        self._average[read] += _WEIGHT * (signed - self._average)[read]
        used = job.difference(standard, standard + self._average) / job.tolerance
        if used.max() < _CLEARS_AT * job.drift_warning:
            self.warning = None
        elif self.warning is None and used.max() >= job.drift_warning:
            self.warning = self._describe(int(used.argmax()))

    def _describe(self, region: int) -> str:
        average = self._average[region]
        axis = int(np.abs(average).argmax())
        name, way = self._judge.regions[region].name, _WORDS[axis][int(average[axis] > 0)]
        figures = "dL {:+.2f}, da {:+.2f}, db {:+.2f}".format(*average)
        return f"the region {name!r} is drifting {way}: on average {figures}"
