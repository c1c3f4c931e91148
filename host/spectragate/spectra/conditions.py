"""Measuring conditions: from the words instruments use to one spelling, and what contradicts."""

import re
import unicodedata
from collections.abc import Mapping, Set
from functools import lru_cache
from typing import Literal, TypeVar

from spectragate.errors import InputError
from spectragate.spectra.tables import Conditions

Value = TypeVar("Value")

_DEGREES = r"\s?(?:°|deg|o)?"
_OVER = r"\s?[/:]\s?"
_INCLUDED = r"(?:i|in|inc|incl|included?|on)"
_EXCLUDED = r"(?:e|ex|exc|excl|excluded?|off)"
_SPECULAR = r"spec(?:ular)?(?: component)?[\s:=]*"
_UV = r"uv(?:[ -]?(?:filter|setting))?[\s:=%-]*"

# By reciprocity, light and detector may swap places: 0/45 is 45/0, and 8/d is d/8.
_GEOMETRIES = {
    "d/8": rf"d[ie]?{_OVER}8|8{_DEGREES}{_OVER}d[ie]?",
    "d/0": rf"d{_OVER}0|0{_DEGREES}{_OVER}d",
    "45/0": rf"(?<![/:.])(?:45{_DEGREES}[acx]?{_OVER}0|0{_DEGREES}{_OVER}45[acx]?)(?![/:])",
}
_SPECULARS: dict[Literal["included", "excluded"], str] = {
    "included": rf"sci|spin|rsin|di{_OVER}8|8{_DEGREES}{_OVER}di|{_SPECULAR}{_INCLUDED}",
    "excluded": rf"sce|spex|rsex|de{_OVER}8|8{_DEGREES}{_OVER}de|{_SPECULAR}{_EXCLUDED}",
}
# A bare "M1" may as well name a patch or a machine.
_ISO_MODES = {f"M{n}": rf"(?:\w*conditions?|mode|uv|illumination)[\s:=]*m{n}" for n in range(4)}
_UV_WORDS = {
    "included": rf"{_UV}(?:inc|incl|included?)",
    "excluded": rf"{_UV}(?:exc|excl|excluded?|cut)|filter[\s:=]*uv",
    "calibrated": rf"{_UV}(?:cal|calibrated|d65)",
}
_MODES_MEANT = {"included": {"M0", "M1"}, "excluded": {"M2"}, "calibrated": {"M1"}}


@lru_cache(maxsize=256)
def parse_conditions(text: str) -> Conditions:
    """What a text such as "LAV SCI d/8 UV Inc" states. What it states both ways is unstated."""
    words = unicodedata.normalize("NFKC", text).replace("_", " ").replace('"', " ")
    uv = _named(_ISO_MODES, words) or _named(_UV_WORDS, words)
    return Conditions(_named(_GEOMETRIES, words), _named(_SPECULARS, words), uv)


def describe(conditions: Conditions) -> str:
    """The conditions in words, which `parse_conditions` reads back."""
    geometry, specular, uv = conditions.geometry, conditions.specular, conditions.uv
    parts = (geometry, specular and f"specular {specular}", uv and f"UV {uv}")
    return ", ".join(part for part in parts if part)


def contradictions(one: Conditions, other: Conditions) -> list[str]:
    """The fields that both state, and state differently."""
    meanings, others = _meanings(one), _meanings(other)
    return [
        field
        for field, meant in meanings.items()
        if None not in meant | others[field] and not meant & others[field]
    ]


def refuse_contradiction(
    one: Conditions, source: str, other: Conditions, other_source: str
) -> None:
    """Refuse to set readings against each other that were measured in different ways."""
    if contradictions(one, other):
        raise InputError(
            f"{source} was measured with {describe(one)}, but {other_source} with "
            f"{describe(other)}; the two do not compare. Use readings made the same way"
        )


def combined(one: Conditions, other: Conditions) -> Conditions:
    """What `one` states, completed from `other`."""
    return Conditions(
        one.geometry or other.geometry, one.specular or other.specular, one.uv or other.uv
    )


def _meanings(conditions: Conditions) -> dict[str, Set[str | None]]:
    # The gloss never reaches the detector of a 45/0 instrument.
    implied = "excluded" if conditions.geometry == "45/0" else None
    return {
        "geometry": {conditions.geometry},
        "specular": {conditions.specular or implied},
        "uv": _MODES_MEANT.get(conditions.uv or "") or {conditions.uv},
    }


def _named(patterns: Mapping[Value, str], words: str) -> Value | None:
    found = [v for v, said in patterns.items() if re.search(rf"\b(?:{said})\b", words, re.I)]
    return found[0] if len(found) == 1 else None
