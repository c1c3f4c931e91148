"""The Python end of producer.c: its build, its two connections and its shared memory."""

import functools
import mmap
import select
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from tests.rig.support import program

READ, WRITE, DEVICE_INFO, CLAIM, STREAM = range(5)
IN_USE, ACCESS_DENIED, NOT_AVAILABLE = -1004, -1005, -1014
_PIXELS_AT, _FACTS = 4096, 32


class RefusedError(Exception):
    """Makes the producer's call return the GenTL error code that is its argument."""


@functools.cache
def _library():
    """The compiled producer. Kept in memory, so parallel test processes share no file."""
    if sys.platform != "linux":
        pytest.skip("the GenTL producer needs Linux")
    with tempfile.TemporaryDirectory() as folder:
        built, source = Path(folder, "rig.cti"), Path(__file__).with_name("producer.c")
        flags = ["-shared", "-fPIC", "-pthread", "-Wall", "-Werror"]
        subprocess.run([program("cc"), *flags, source, "-ldl", "-o", built], check=True)
        return built.read_bytes()


class Wire:
    """The cable. `answer(what, address, data)` serves the producer's requests, one at a time."""

    def __init__(self, folder, frame_bytes, answer):
        self.producer = folder / "rig.cti"
        self.producer.write_bytes(_library())
        self.host_pid = None  # of the process that last opened the camera
        self.responsive, self.asked = threading.Event(), threading.Event()
        self._answer, self._name = answer, f"spectragate-rig-{uuid.uuid4().hex}"
        self._owner = self._stream = None
        self._sockets = []
        with (folder / "frame").open("w+b") as file:
            file.truncate(_PIXELS_AT + frame_bytes)
            self._shared = mmap.mmap(file.fileno(), 0)
        self._shared.write(self._name.encode())
        self.pixels = memoryview(self._shared)[_PIXELS_AT:]

    def plug(self):
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.bind(f"\0{self._name}")
        listener.listen()
        self._sockets.append(listener)
        self.responsive.set()
        self._acceptor = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._acceptor.start()

    def unplug(self):
        self._owner = self._stream = None
        while self._sockets:
            with self._sockets.pop(0) as line, suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
        self.responsive.set()

    def announce(self, facts):
        """Hand over what is in `pixels`, with {BUFFER_INFO_CMD: value}, and wait until taken."""
        known = sum(1 << fact for fact in facts)
        values = (facts.get(fact, 0) for fact in range(_FACTS))
        if stream := self._stream:
            with suppress(OSError):  # a camera does not know whether anyone listens
                stream.send(struct.pack(f"<{1 + _FACTS}Q", known, *values))
                stream.recv(1)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                line, _ = listener.accept()
                self._sockets.append(line)
                threading.Thread(target=self._serve, args=[line], daemon=True).start()

    def _serve(self, line):
        with suppress(OSError):
            while line is not self._stream and (request := line.recv(4096)):
                if not self.responsive.is_set():
                    self.asked.set()
                    self.responsive.wait()
                what, address = struct.unpack_from("<2Q", request)
                try:
                    code, data = 0, self._dispatch(line, what, address, request[24:])
                except RefusedError as refusal:
                    code, data = refusal.args[0], b""
                line.send(struct.pack("<i", code) + data)

    def _dispatch(self, line, what, address, data):
        if what == STREAM:
            self._stream = line
        elif what == CLAIM:
            if self._owner is not None and _connected(self._owner):
                raise RefusedError(IN_USE)
            self._owner = line
            self.host_pid = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
        else:
            return self._answer(what, address, data)
        return b""


def _connected(line):
    watch = select.poll()
    watch.register(line, select.POLLHUP)
    return not watch.poll(0)
