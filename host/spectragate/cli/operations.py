"""Standardizing a station and capturing a chart, whether or not its daemon runs."""

from pathlib import Path
from typing import Annotated

import typer

from spectragate.cli.output import JsonOption, OutputOption, console, print_json, print_table
from spectragate.cli.station import StationArgument

EachLedOption = Annotated[bool, typer.Option("--each-led", help="Use each LED alone as a light.")]
LightsOption = Annotated[
    Path | None, typer.Option(help="Use the lights of this table, not the active model's.")
]


def standardize(
    directory: StationArgument,
    each_led: EachLedOption = False,
    lights: LightsOption = None,
    json: JsonOption = False,
) -> None:
    """Set the exposures and take the dark and the white. Lay the white plate in view first."""
    from spectragate.cli.reach import perform
    from spectragate.spectra.reading import read_lights
    from spectragate.station.operations.standardize import Standardize

    table = read_lights(lights) if lights else None
    done = perform(directory, Standardize(lights=table, each_led=each_led))
    if json:
        print_json(done)
        return
    console.print(f"Made the calibration {done.calibration}.")
    print_table(
        ["light", "exposure (us)", "white level"],
        ([n, str(us), f"{done.white_levels[n]:.0%}"] for n, us in done.exposures_us.items()),
    )


def capture(
    directory: StationArgument,
    output: OutputOption,
    regions: Annotated[Path, typer.Option(help="A table of name, x, y, width and height.")],
    each_led: EachLedOption = False,
    lights: LightsOption = None,
) -> None:
    """Write the responses of the chart in view, for `train` and `lights design`."""
    from spectragate.cli.reach import perform
    from spectragate.imaging.region_table import read_regions
    from spectragate.spectra.reading import read_lights
    from spectragate.spectra.writing import write_responses
    from spectragate.station.operations.capture import Capture

    table = read_lights(lights) if lights else None
    operation = Capture(read_regions(regions), lights=table, each_led=each_led)
    responses = perform(directory, operation).responses()
    write_responses(output, responses)
    console.print(f"Wrote {len(responses.names)} x {len(responses.channels)} responses to {output}")
