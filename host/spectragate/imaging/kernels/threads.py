"""Kernels that release the GIL, shared between the caller and threads that sleep when idle.

Numba's own pools either spin between frames or cannot be entered from two threads at once.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from spectragate.imaging.kernels.compiled import inlined, instruction
from spectragate.spectra.grid import Ints

_CORES = min(os.cpu_count() or 1, 8)  # memory, not arithmetic, limits more than these
_PIXELS_PER_THREAD = 1_000_000  # fewer are read in the time that a thread takes to wake
_SPANS_PER_THREAD = 32  # so that all end at about the same time, however late one starts
_HELPERS: list[tuple[int, int]] = []  # process and thread, since a fork leaves them behind
_POOL = ThreadPoolExecutor(
    _CORES, "imaging", lambda: _HELPERS.append((os.getpid(), threading.get_native_id()))
)
_this_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None


def share_out(
    kernel: Callable[..., None],
    arguments: tuple[object, ...],
    count: int,
    pixels: int,
    meanwhile: Callable[[], object] = lambda: None,
) -> None:
    """Cover `range(count)`, which reads `pixels` in all. The caller first does `meanwhile`.

    Each thread calls `kernel(queue, *arguments)`, which takes `next_span` until none is left.
    """
    threads = max(min(_CORES, count, pixels // _PIXELS_PER_THREAD), 1)
    queue = np.array([0, max(count // (threads * _SPANS_PER_THREAD), 1), count])
    work = partial(kernel, queue, *arguments)
    futures = _wake(threads - 1, work)
    try:
        meanwhile()
        work()
    finally:  # even when interrupted: no thread may outlive the caller's loan of the frames
        for future in futures:
            if not future.cancel():
                future.result()


def _wake(count: int, work: Callable[[], None]) -> list[Future[None]]:
    """Have so many helpers begin the work.

    Linux often wakes one on the caller's core, where it waits though another is idle. So they are
    barred from that core until they run.
    """
    if not count or _this_core is None:
        return [_POOL.submit(work) for _ in range(count)]
    cores = os.sched_getaffinity(0)
    for process, thread in _HELPERS:
        if process == os.getpid():
            _allow(thread, cores - {_this_core()})

    def unbarred() -> None:
        _allow(0, cores)
        work()

    return [_POOL.submit(unbarred) for _ in range(count)]


def _allow(thread: int, cores: set[int]) -> None:
    with suppress(OSError):  # there is no such core, or a sandbox forbids this
        os.sched_setaffinity(thread, cores)


@instruction
def _add_atomically(_context: Any, counter: Any, amount: Any) -> Any:
    """Add to an array's first number, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.atomic_rmw("add", array.data, arguments[1], "monotonic")

    return amount(counter, amount), emit


@inlined
def next_span(queue: Ints) -> tuple[int, int]:
    """The start and stop of work that no other thread has taken. It is empty once none is left."""
    start = _add_atomically(queue, queue[1])
    return start, min(start + queue[1], queue[2])
