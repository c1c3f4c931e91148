"""The route by which the command line reaches a station, running or not.

A running station listens on a Unix socket in its folder. A request is one line of JSON; the answer
is any number of progress lines, then a result or an error.
"""

import os
import queue
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar, cast, get_type_hints

import msgspec

from spectragate.errors import SpectragateError
from spectragate.station.folder import Folder, InUseError
from spectragate.station.operations.catalogue import parse
from spectragate.station.operations.operation import Operation, Progress
from spectragate.station.station import HardwareFactory, Station, open_station

R = TypeVar("R")
Submit = Callable[[Operation[Any], Progress], Future[Any]]

_SOCKET = "control.sock"
_LONGEST_REQUEST_BYTES = 256 << 20
_LOCK_PATIENCE_S = 60


class _Request(msgspec.Struct):
    command: str
    arguments: dict[str, Any]


class _Answer(msgspec.Struct, omit_defaults=True):
    progress: float | None = None
    error: str | None = None
    result: Any = None


class Handle:
    """A way to a station's operations: the station itself, or the daemon that holds it."""

    def __init__(self, folder: Folder, station: Station | None) -> None:
        self.folder = folder
        self._station = station

    def perform(self, operation: Operation[R], progress: Progress = lambda _: None) -> R:
        if self._station is not None:
            return operation.perform(self._station, progress)
        request = _Request(operation.command, msgspec.to_builtins(operation))
        with _dial(self.folder) as line, line.makefile("rb") as answers:
            line.sendall(msgspec.json.encode(request) + b"\n")
            for answer in map(msgspec.json.Decoder(_Answer).decode, answers):
                if answer.error is not None:
                    raise SpectragateError(answer.error)
                if answer.progress is None:
                    kind = get_type_hints(operation.perform)["return"]
                    return cast(R, msgspec.convert(answer.result, kind))
                progress(answer.progress)
        raise SpectragateError("the station stopped before it answered")


@contextmanager
def reach(folder: Folder, hardware_for: HardwareFactory) -> Iterator[Handle]:
    """Open the station, or find its daemon. One that is starting or stopping is waited for."""
    deadline_s = time.monotonic() + _LOCK_PATIENCE_S
    with ExitStack() as stack:
        station = None
        while True:
            with suppress(FileNotFoundError, ConnectionRefusedError), _dial(folder):
                break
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

    path = folder.state / _SOCKET
    path.unlink(missing_ok=True)
    with _address(folder) as address:
        server = socketserver.ThreadingUnixStreamServer(address, Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.2], name="control", daemon=True).start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        server.shutdown()
        server.server_close()


def _answers(line: bytes, submit: Submit) -> Iterator[_Answer]:
    shares: queue.SimpleQueue[float | None] = queue.SimpleQueue()
    try:
        request = msgspec.json.decode(line, type=_Request)
        future = submit(parse(request.command, request.arguments, remote=False), shares.put)
        future.add_done_callback(lambda _: shares.put(None))
        yield from (_Answer(progress=share) for share in iter(shares.get, None))
        yield _Answer(result=future.result())
    except (SpectragateError, msgspec.DecodeError) as error:
        yield _Answer(error=str(error))


@contextmanager
def _dial(folder: Folder) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as line:
        with _address(folder) as address:
            line.connect(address)
        yield line


@contextmanager
def _address(folder: Folder) -> Iterator[str]:
    """A socket's address holds 107 bytes, and a folder's path may be longer."""
    descriptor = os.open(folder.state, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{_SOCKET}"
    finally:
        os.close(descriptor)
