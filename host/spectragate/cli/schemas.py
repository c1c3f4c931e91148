"""Describing a station's messages to those who subscribe."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from spectragate.cli.output import console


def schemas(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="A folder for all files.")
    ] = None,
) -> None:
    """Print the AsyncAPI document, or write it with the JSON Schemas."""
    from spectragate.files import write_file
    from spectragate.messaging.schemas import documents

    files = documents()
    if output is None:
        sys.stdout.write(files["asyncapi.json"].decode())
        return
    output.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_file(output / name, content)
    console.print(f"Wrote {len(files)} files to {output}.")
