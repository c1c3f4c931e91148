"""The `spectragate` command: it gathers the others, and turns an error into one message."""

import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from spectragate.cli import (
    commission,
    convert,
    correction,
    demo,
    doctor,
    export,
    firmware,
    fleet,
    installing,
    jobs,
    lights,
    line,
    materials,
    measure,
    model,
    operations,
    pushing,
    schemas,
    signing,
    station,
    study,
    tables,
    verify,
)
from spectragate.cli.output import console, messages
from spectragate.errors import SpectragateError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command()(station.init)
app.command()(station.run)
app.command()(doctor.doctor)
app.command()(operations.snapshot)
app.command()(commission.commission)
app.command()(operations.standardize)
app.command()(operations.capture)
app.command()(measure.measure)
app.add_typer(materials.app, name="material")
app.command()(verify.verify)
app.add_typer(jobs.app, name="job")
app.add_typer(line.lot, name="lot")
app.command()(line.teach)
app.command()(line.travel)
app.command()(line.pause)
app.command()(line.resume)
app.command()(export.export)
app.command()(fleet.fleet)
app.command()(schemas.schemas)
app.command()(tables.train)
app.command()(tables.predict)
app.command()(tables.compare)
app.command()(study.study)
app.command()(convert.convert)
app.add_typer(lights.app, name="lights")
app.add_typer(correction.app, name="correction")
app.command()(signing.keygen)
model.app.command()(signing.sign)
model.app.command()(pushing.push)
model.app.command()(installing.install)
model.app.command()(pushing.rollback)
model.app.command()(installing.export)
app.add_typer(model.app, name="model")
app.add_typer(firmware.app, name="firmware")


def _show_version(asked: bool) -> None:
    if asked:
        console.print(version("spectragate"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """An inline spectrophotometer made of a GenICam camera and 16 LEDs."""


def main(arguments: list[str] | None = None) -> None:
    # Our matrices are small: BLAS threads would only wait for each other, and spin between parts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(arguments, prog_name="spectragate")
    except SpectragateError as error:
        messages.print(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        messages.print(f"error: {place}{error.strerror or error}")
        sys.exit(1)
