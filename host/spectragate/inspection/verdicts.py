"""The verdicts, and their order."""

from collections.abc import Iterable
from typing import Literal, get_args

Verdict = Literal["invalid", "fail", "unsure", "pass", "measured"]  # the worst first
_RANK = get_args(Verdict).index


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_RANK)
