"""The route by which the command line reaches a station, running or not."""

import queue
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar, cast, get_type_hints

import msgspec

from spectragate.errors import SpectragateError
from spectragate.station.dialling import SOCKET, Answer, Question, address_of, ask, listening
from spectragate.station.operations.catalogue import parse
from spectragate.station.operations.operation import Operation, Progress
from spectragate.station.station import HardwareFactory, Station, open_station
from spectragate.station.store.folder import Folder, InUseError

R = TypeVar("R")
Submit = Callable[[Operation[Any], Progress], Future[Any]]

_LONGEST_REQUEST_BYTES = 256 << 20
_LOCK_PATIENCE_S = 60


class Handle:
    """A way to a station's operations: the station itself, or the daemon that holds it."""

    def __init__(self, folder: Folder, station: Station | None) -> None:
        self.folder = folder
        self._station = station

    def perform(self, operation: Operation[R], progress: Progress = lambda _: None) -> R:
        if self._station is not None:
            return operation.perform(self._station, progress)
        question = Question(operation.command, msgspec.to_builtins(operation))
        kind = get_type_hints(operation.perform)["return"]
        return cast(R, msgspec.convert(ask(self.folder, question, progress), kind))


@contextmanager
def reach(folder: Folder, hardware_for: HardwareFactory) -> Iterator[Handle]:
    """Open the station, or find its daemon. One that is starting or stopping is waited for."""
    deadline_s = time.monotonic() + _LOCK_PATIENCE_S
    with ExitStack() as stack:
        station = None
        while not listening(folder):
            try:
                station = stack.enter_context(open_station(folder, hardware_for))
                break
            except InUseError:
                if time.monotonic() > deadline_s:
                    raise
                time.sleep(0.1)
        yield Handle(folder, station)


@contextmanager
def serve(folder: Folder, submit: Submit) -> Iterator[None]:
    """Take requests on the folder's socket. Only the holder of its lock may."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            if line := self.rfile.readline(_LONGEST_REQUEST_BYTES):
                with suppress(ConnectionError):
                    for answer in _answers(line, submit):
                        self.wfile.write(msgspec.json.encode(answer) + b"\n")

    path = folder.state / SOCKET
    path.unlink(missing_ok=True)
    with address_of(folder) as address:
        server = socketserver.ThreadingUnixStreamServer(address, Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.2], name="control", daemon=True).start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        server.shutdown()
        server.server_close()


def _answers(line: bytes, submit: Submit) -> Iterator[Answer]:
    shares: queue.SimpleQueue[float | None] = queue.SimpleQueue()
    try:
        request = msgspec.json.decode(line, type=Question)
        future = submit(parse(request.command, request.arguments, remote=False), shares.put)
        future.add_done_callback(lambda _: shares.put(None))
        yield from (Answer(progress=share) for share in iter(shares.get, None))
        yield Answer(result=future.result())
    except (SpectragateError, msgspec.DecodeError) as error:
        yield Answer(error=str(error))
