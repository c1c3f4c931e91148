"""Finding out that a file cannot be written before the work for it is done."""

from collections.abc import Collection, Iterable
from pathlib import Path

from spectragate.errors import InputError


def check_output(
    output: Path, suffixes: Collection[str], inputs: Iterable[str | Path | None] = ()
) -> None:
    if output.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {output}: end its name in {', '.join(suffixes)}")
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    if any(read and Path(read).resolve() == output.resolve() for read in inputs):
        raise InputError(f"{output} is one of the files being read; choose another to write")
