"""A damaged file of the station's state is set aside, never deleted, and reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from spectragate.errors import DamagedError, InputError, some
from spectragate.station.store.folder import Folder


def set_aside(folder: Folder, path: Path) -> None:
    folder.damaged.mkdir(exist_ok=True)
    stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
    path.rename(folder.damaged / f"{stamp}-{path.parent.name}-{path.name}")


@contextmanager
def setting_aside(folder: Folder) -> Iterator[None]:
    """Move a file that is found damaged within. The next attempt finds it missing."""
    try:
        yield
    except DamagedError as error:
        set_aside(folder, Path(str(error.source)))
        raise InputError(f"{error} (it was moved to {folder.damaged})") from error


def damage_report(folder: Folder) -> str | None:
    if not (names := sorted(path.name for path in folder.damaged.glob("*"))):
        return None
    return (
        f"{some(names)} had been damaged; check the disk, make anew what is lacking, and empty "
        f"{folder.damaged} to clear this"
    )
