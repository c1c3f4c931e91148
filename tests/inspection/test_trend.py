import numpy as np

from spectragate.inspection.trend import Trend
from tests.inspection.support import GOOD, OTHER, judge_of, judged, lighter, seen


def follow(spectra):
    """Each part's verdict, and the warning after it."""
    trend = Trend(judge := judge_of())
    for spectrum in spectra:
        trend.add(found := judged(judge, seen(GOOD, spectrum)))
        yield found.verdict, trend.warning


def test_drift_is_named_while_parts_still_pass_and_clears_when_it_is_put_right():
    course = list(follow([*map(lighter, np.linspace(0, 1.2, 40)), *[GOOD] * 10]))
    first = next(number for number, (_, warning) in enumerate(course) if warning)
    assert {verdict for verdict, _ in course[: first + 5]} == {"pass"}
    assert "'right' is drifting lighter" in course[first][1]
    assert course[-1][1] is None


def test_scatter_and_one_wrong_part_are_no_drift():
    scattered = GOOD * np.random.default_rng(0).normal(1, 0.012, (200, 1))
    assert not any(warning for _, warning in follow([*scattered, GOOD, GOOD, OTHER]))
