"""Every station on a broker. A heartbeat proves life: a retained status may outlive its station."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import msgspec

from spectragate.messaging.client import Client
from spectragate.messaging.session import BrokerError, Message
from spectragate.station.records import Alarm, Health, State, Status

_DEEPEST_PREFIX = 8
# A station is silent once it has let this many times the listening time pass.
_PATIENCE = 2
_GONE = ("stopped", "offline")


class Member(msgspec.Struct, frozen=True, kw_only=True):
    """One station. Only a heartbeat gives a backlog and an age, so the dead have neither."""

    prefix: str
    station: str
    alive: bool
    state: State | Literal["silent", "unknown"]
    simulated: bool | None = None
    job: str | None = None
    model: str | None = None
    alarms: tuple[Alarm, ...] = ()
    backlog: int | None = None
    calibration_age_s: float | None = None


@dataclass
class _Heard:
    status: Status | None = None
    health: Health | None = None

    @property
    def gone(self) -> bool:
        return self.status is not None and self.status.state in _GONE

    def member(self, prefix: str, station: str) -> Member:
        status, health = self.status, self.health
        if health is not None:
            # A will that comes late overwrites the status of a station that is back already.
            state = status.state if status and not self.gone else "unknown"
        else:
            state = status.state if status and self.gone else "silent"
        known = {
            key: getattr(status, key) for key in ("simulated", "job", "model", "alarms") if status
        }
        known |= {key: getattr(health, key) for key in ("backlog", "calibration_age_s") if health}
        return Member(prefix=prefix, station=station, alive=bool(health), state=state, **known)


class _Roll:
    def __init__(self) -> None:
        self._heard: defaultdict[tuple[str, str], _Heard] = defaultdict(_Heard)
        self._lock = threading.Lock()

    def receive(self, message: Message) -> None:
        prefix, station, leaf = message.topic.rsplit("/", 2)
        try:
            kind = Status if leaf == "status" else Health
            record: Status | Health = msgspec.json.decode(message.payload, type=kind)
        except (msgspec.DecodeError, UnicodeError):
            return  # Other equipment has a `status` topic too.
        if record.station != station or (message.retained and isinstance(record, Health)):
            return
        with self._lock:
            heard = self._heard[prefix, station]
            if isinstance(record, Health):
                heard.health = record
            else:
                heard.status = record
                if heard.gone:
                    heard.health = None

    def members(self) -> list[Member]:
        with self._lock:
            return [heard.member(*place) for place, heard in sorted(self._heard.items())]


def survey(
    client: Client, prefix: str | None, listen_s: float, progress: Callable[[float], None]
) -> list[Member]:
    """Listen for longer than a heartbeat, to the stations under a prefix or else to all."""
    roll, levels = _Roll(), prefix.split("/") if prefix else ["+"]
    try:
        for depth in range(_DEEPEST_PREFIX - len(levels) + 1):
            for leaf in ("status", "health"):
                client.subscribe("/".join([*levels, *"+" * depth, "+", leaf]), roll.receive)
    except BrokerError as error:
        if prefix or client.trouble:
            raise
        raise BrokerError(f"{error}; give a --prefix that this login may read") from error
    start = time.monotonic()
    while True:
        if client.trouble:  # Heartbeats have gone by unheard.
            raise BrokerError(f"{client.trouble}; try again")
        share, members = (time.monotonic() - start) / listen_s, roll.members()
        if share >= (_PATIENCE if any(member.state == "silent" for member in members) else 1):
            return members
        progress(min(share, 1))
        time.sleep(0.05)
