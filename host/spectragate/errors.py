"""Errors whose message is written for the user: the cause, and what to do about it."""

from collections.abc import Iterable


class SpectragateError(Exception):
    """Anything the command line shows as one message, without a traceback."""


class InputError(SpectragateError, ValueError):
    """A file, table, setting or argument cannot be used."""


class DamagedError(InputError):
    """A file does not hold what was written to it."""

    def __init__(self, source: object, message: str) -> None:
        super().__init__(f"{source} {message}")
        self.source = source


class DeviceError(SpectragateError):
    """The camera or the controller is missing, lost, or refuses what it is asked."""


def some(names: Iterable[str], most: int = 5) -> str:
    """Quote the first few names for a message, and count the rest."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
