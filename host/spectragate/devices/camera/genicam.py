"""A GenICam camera, driven through harvesters in a supervised process.

A producer is a maker's native code: it holds the GIL while it waits, can hang or crash when a
cable is pulled, and may not see a replugged camera until it is loaded afresh. So it gets a process
of its own, which is killed at the first trouble.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue

from spectragate.contract.devices import CameraSettings
from spectragate.devices.camera.interface import (
    BeforeChange,
    CameraInfo,
    Frame,
    FrameSink,
    unheeded,
)
from spectragate.devices.camera.messages import (
    Arrival,
    Changing,
    Done,
    Failed,
    Open,
    Opened,
    Proceed,
    Request,
    SetExposure,
    SoftwareTrigger,
    receive,
    send,
)
from spectragate.devices.camera.ring import Ring
from spectragate.errors import DeviceError

_OPENING_S = 30.0  # on top of the timeout: producers search their buses and fetch a large XML
_PARTING_S = 2.0  # to hand the camera back, so that the next process need not wait for it


class GenicamCamera:
    """A GenICam camera, served by a process of its own.

    Making one opens the camera or raises `DeviceError`. Once lost it stays lost, so open a new one.
    """

    def __init__(
        self, settings: CameraSettings, deliver: FrameSink, before_change: BeforeChange = unheeded
    ) -> None:
        if sys.platform != "linux":
            raise DeviceError("GenICam cameras are supported on Linux only")
        self._settings, self._deliver, self._before_change = settings, deliver, before_change
        self._channel, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._answers: SimpleQueue[Opened | Done | None] = SimpleQueue()
        self._asking = threading.Lock()
        self._ring: Ring | None = None
        self._closing = False
        self._last_word = "the camera is closed"
        self._supervisor = threading.Thread(
            target=self._supervise, args=[far_end], name="camera", daemon=True
        )
        self._supervisor.start()
        try:
            opened = self._ask(Open(settings))
        except BaseException:
            self.close()
            raise
        assert isinstance(opened, Opened)
        self._info = opened.info

    @property
    def info(self) -> CameraInfo:
        return self._info

    def set_exposure(self, exposure_us: float) -> float:
        if self._info.timing == "pulse":
            raise DeviceError("the trigger pulse times this camera's exposures")
        done = self._ask(SetExposure(float(exposure_us)))
        assert isinstance(done, Done)
        return done.exposure_us

    def trigger(self) -> None:
        if self._info.timing != "software":
            raise DeviceError('a software trigger needs camera.trigger set to "software"')
        self._ask(SoftwareTrigger())

    def close(self) -> None:
        """End the process. Nothing more is delivered, and frames on loan stay readable."""
        self._closing = True
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        if threading.current_thread() is not self._supervisor:
            self._supervisor.join()

    def _ask(self, request: Request) -> Opened | Done:
        with self._asking:
            with suppress(OSError):  # the supervisor knows why, and says so below
                send(self._channel, request)
            if (answer := self._answers.get()) is None:
                self._answers.put(None)
                raise DeviceError(self._last_word)
            return answer

    def _supervise(self, far_end: socket.socket) -> None:
        """Own the process from start to end: the kernel kills it if this very thread dies."""
        try:
            with self._channel, far_end, os.fdopen(os.memfd_create("frames"), "rb") as memory:
                process = _start(far_end, memory.fileno())
                try:
                    trouble = self._relay(memory.fileno())
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_PARTING_S)
                finally:
                    process.kill()
                    process.wait()
            if not self._closing:
                self._last_word = trouble or _obituary(process.returncode)
        except DeviceError as error:  # from `before_change`
            self._last_word = str(error)
        except OSError as error:
            self._last_word = f"cannot run the camera's process: {error}"
        finally:
            self._answers.put(None)
        was_open, self._ring = self._ring is not None, None
        if was_open and not self._closing:
            self._deliver(DeviceError(self._last_word))

    def _relay(self, memory: int) -> str | None:
        """Hand on the process's reports until it ends. Returns what went wrong, if it is known."""
        self._channel.settimeout(_OPENING_S + self._settings.timeout_s)
        while not self._closing:
            try:
                report = receive(self._channel)
            except TimeoutError:
                return f"the camera or its driver hung for {self._channel.gettimeout():g} s"
            match report:
                case Arrival():
                    self._deliver(self._frame(report))
                case Changing(feature, found):
                    self._before_change(feature, found)
                    send(self._channel, Proceed())
                case Opened(info):
                    self._ring = Ring(memory, info)
                    self._channel.settimeout(self._settings.timeout_s)
                    self._answers.put(report)
                case Done():
                    self._answers.put(report)
                case Failed(reason):
                    return reason
                case None:
                    break
        return None

    def _frame(self, arrival: Arrival) -> Frame:
        assert self._ring is not None
        loan = arrival.loan
        pixels, release = (None, lambda: None) if loan is None else self._ring.borrow(loan)
        return Frame(pixels, arrival.id, arrival.timestamp_us, arrival.arrived_s, release)


def _start(far_end: socket.socket, memory: int) -> subprocess.Popen[bytes]:
    shared = (far_end.fileno(), memory)
    with far_end:  # closed here, so that the process's death ends the channel
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "spectragate.devices.camera.worker", *map(str, shared)],
            pass_fds=shared,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,  # a producer's chatter must not spoil a command's output
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )


def _obituary(code: int) -> str:
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return f"the camera's driver crashed ({cause})"
