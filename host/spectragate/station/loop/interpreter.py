"""Keeping Python itself from holding up a part."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The loop gives up the interpreter dozens of times for each part, and by default would wait 5 ms
# each time to get it back from a busy thread: the console's, or the one that sees to updates.
_SWITCH_S = 0.0002


@contextmanager
def without_pauses() -> Iterator[None]:
    """Threads take short turns, and no garbage collection walks the libraries already loaded."""
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(usual_s)
