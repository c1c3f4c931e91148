"""Asking a running station for an operation, by name. It loads nothing that measures.

The station listens on a Unix socket in its folder. A request is one line of JSON; the answer is
any number of progress lines, then a result or an error.
"""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from spectragate.errors import SpectragateError
from spectragate.station.store.folder import Folder

SOCKET = "control.sock"


class Question(msgspec.Struct):
    command: str
    arguments: dict[str, Any]


class Answer(msgspec.Struct, omit_defaults=True):
    progress: float | None = None
    error: str | None = None
    result: Any = None


def listening(folder: Folder) -> bool:
    with suppress(FileNotFoundError, ConnectionRefusedError), _dial(folder):
        return True
    return False


def ask(
    folder: Folder, question: Question, progress: Callable[[float], None] = lambda _: None
) -> Any:
    """The operation's result, as JSON's own types."""
    with _dial(folder) as line, line.makefile("rb") as answers:
        line.sendall(msgspec.json.encode(question) + b"\n")
        for answer in map(msgspec.json.Decoder(Answer).decode, answers):
            if answer.error is not None:
                raise SpectragateError(answer.error)
            if answer.progress is None:
                return answer.result
            progress(answer.progress)
    raise SpectragateError("the station stopped before it answered")


@contextmanager
def address_of(folder: Folder) -> Iterator[str]:
    """A socket's address holds 107 bytes, and a folder's path may be longer."""
    descriptor = os.open(folder.state, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)


@contextmanager
def _dial(folder: Folder) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as line:
        with address_of(folder) as address:
            line.connect(address)
        yield line
