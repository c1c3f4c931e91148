"""Timing side by side, and the rows that `make bench` prints."""

import statistics
import time
from dataclasses import dataclass

from tests.rig.support import data_folder


@dataclass(frozen=True)
class Row:
    """One figure against its baseline. `met` is None where there is no target."""

    case: str
    baseline: str
    ours: str
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def real_data():
    if (folder := data_folder()) is None:
        raise SystemExit("set SPECTRAGATE_DATA to the folder of real measurements")
    return folder


def side_by_side(contestants, rounds, prepare=lambda: ()):
    """Median seconds of each function, taking turns. `prepare` makes each call's arguments."""
    times = [[] for _ in contestants]
    for _ in range(rounds + 1):
        for contestant, taken in zip(contestants, times, strict=True):
            arguments = prepare()
            start = time.perf_counter()
            contestant(*arguments)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def speed_row(case, peer_s, ours_s, target):
    ratio = peer_s / ours_s
    times = (f"{1e3 * seconds:.4g} ms" for seconds in (peer_s, ours_s))
    return Row(case, *times, f"{ratio:.1f}x", f">= {target:g}x", ratio >= target)


def error_row(case, baseline, ours, target):
    ratio = ours / baseline
    figures = f"{baseline:.3g}", f"{ours:.3g}", f"{ratio:.3f}x", f"<= {target:g}x"
    return Row(case, *figures, ratio <= target)
