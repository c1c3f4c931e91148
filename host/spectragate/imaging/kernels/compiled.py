"""How the pixel loops are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Every liberty with floating point but one: NaN, which marks what is not known, must survive.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},
    "no_cfunc_wrapper": True,
}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": True}
_UNCOUNTED: dict[str, Any] = _INNER | {"_nrt": False}
_PACKAGE = Path(__file__).parents[2]
_FILES = (file for part in ("imaging", "colorimetry") for file in (_PACKAGE / part).rglob("*.py"))
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(_FILES))))


def versioned(function: _Function, variant: str = "") -> _Function:
    """Name a function's cache after the sources of `imaging` and `colorimetry`.

    Numba watches the function's own file only, and would go on running stale callees.
    """
    function.__qualname__ = f"{function.__name__}{variant}_{_SOURCES:08x}"
    return function


def kernel(function: _Function) -> _Function:
    """Compile and cache a function that Python calls, on any thread."""
    return cast(_Function, njit(cache=True, nogil=True, **_OPTIONS)(versioned(function)))


def step(function: _Function) -> _Function:
    """Compile a function that only kernels call.

    It must make no arrays, since it counts no references to them.
    """
    return cast(_Function, njit(**_UNCOUNTED)(function))


def inlined(function: _Function) -> _Function:
    """Compile a function into the loop that calls it, so that the loop can be vectorised."""
    return cast(_Function, njit(forceinline=True, **_INNER)(function))


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic, whose callers do not pass its first parameter."""
    return intrinsic(definition)
