"""Checks on the files that a command is told to write, made before its work."""

from collections.abc import Iterable
from pathlib import Path

from spectragate.errors import InputError


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """No output may take the place of an input, or of another output."""
    taken = {Path(path).resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"cannot write {path}: this command also uses it; choose another name")
        taken.add(path.resolve())
