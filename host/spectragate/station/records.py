"""What a station says: to its journal, and from there to every output."""

from datetime import UTC, datetime
from typing import Literal

import msgspec

SCHEMA = 1

Verdict = Literal["invalid", "fail", "unsure", "pass", "measured"]
Level = Literal["info", "warning", "error"]
State = Literal["starting", "ready", "busy", "paused", "waiting", "fault", "stopped", "offline"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class RegionResult(msgspec.Struct, frozen=True, kw_only=True):
    """One region of a part. An invalid region has flags and no values."""

    name: str
    reflectance: list[float] | None = None
    uncertainty: float | None = None
    L: float | None = None
    a: float | None = None
    b: float | None = None
    srgb: str | None = None
    difference: float | None = msgspec.field(default=None, name="dE")
    difference_uncertainty: float | None = msgspec.field(default=None, name="dE_uncertainty")
    verdict: Verdict
    flags: tuple[str, ...] = ()


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """One part. The journal fills in `journal` and `seq` as it commits."""

    schema: int = SCHEMA
    station: str
    journal: str = ""
    seq: int = 0
    simulated: bool
    time: str
    part: str | None = None
    lot: str | None = None
    position_m: float | None = None
    job: str | None = None
    standard: str | None = None
    material: str | None = None
    model: str | None = None
    calibration: str | None = None
    illuminant: str = "D65"
    observer: int = 10
    formula: str = "de2000"
    tolerance: float | None = None
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    regions: tuple[RegionResult, ...] = ()


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """Something that happened to the station. The journal fills in `journal` and `number`."""

    schema: int = SCHEMA
    station: str
    journal: str = ""
    number: int = 0
    time: str
    level: Level
    code: str
    message: str
    count: int | None = None  # of the parts it concerns


class Alarm(msgspec.Struct, frozen=True):
    """Something that is wrong now."""

    code: str
    message: str
    level: Level = "error"


class Status(msgspec.Struct, frozen=True, kw_only=True):
    """The station's state, published on every change and retained."""

    schema: int = SCHEMA
    station: str
    time: str | None = None
    state: State
    simulated: bool
    job: str | None = None
    lot: str | None = None
    model: str | None = None
    calibration: str | None = None
    alarms: tuple[Alarm, ...] = ()


class Health(msgspec.Struct, frozen=True, kw_only=True):
    """The station's heartbeat. Counts run from the daemon's start."""

    schema: int = SCHEMA
    station: str
    time: str
    uptime_s: float
    verdicts: dict[Verdict, int]
    missed: int
    backlog: int
    calibration_age_s: float | None
