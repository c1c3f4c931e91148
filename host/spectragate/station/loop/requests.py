"""The one queue of operations that wait for a gap between two parts."""

import queue
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from spectragate.errors import SpectragateError
from spectragate.station.loop.reporter import log
from spectragate.station.operations.catalogue import parse
from spectragate.station.operations.operation import Operation, Progress
from spectragate.station.station import Station

MOST_WAITING = 100


@dataclass(frozen=True)
class Request:
    operation: Operation[Any]
    progress: Progress
    future: Future[Any] = field(default_factory=Future)
    asked_s: float = field(default_factory=time.monotonic)

    def perform(self, station: Station) -> Callable[[], None]:
        """Carry it out, and give the function that answers. No failure stops the line."""
        station.asked_s = self.asked_s
        try:
            result = self.operation.perform(station, self.progress)
        except (SpectragateError, OSError) as error:
            failure = SpectragateError(str(error))
        except Exception as error:  # noqa: BLE001
            log.exception("%s failed", self.operation.command)
            failure = SpectragateError(f"{self.operation.command} failed unexpectedly: {error!r}")
        else:
            return lambda: self.future.set_result(result)
        return lambda: self.future.set_exception(failure)


class Requests:
    """Any thread submits; the measuring loop takes."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._waiting: queue.SimpleQueue[Request] = queue.SimpleQueue()

    def submit(self, operation: Operation[Any], progress: Progress) -> Future[Any]:
        if self._waiting.qsize() >= MOST_WAITING:
            raise SpectragateError(f"{MOST_WAITING} operations are waiting already; try again")
        request = Request(operation, progress)
        self._waiting.put(request)
        if operation.interrupts:
            self._station.interrupted_s = request.asked_s
        self._station.head.wake()
        return request.future

    def submit_remote(self, command: str, arguments: dict[str, Any]) -> Future[Any]:
        try:
            return self.submit(parse(command, arguments, remote=True), lambda _: None)
        except SpectragateError as error:
            refusal: Future[Any] = Future()
            refusal.set_exception(error)
            return refusal

    def take(self) -> Iterator[Request]:
        """Those that wait now. Later ones wait for the next gap, so parts keep their turn."""
        for _ in range(self._waiting.qsize()):
            yield self._waiting.get()

    def refuse_all(self) -> None:
        for request in self.take():
            request.future.set_exception(SpectragateError("the station has stopped"))
