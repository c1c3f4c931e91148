"""`material`: corrections that make a station agree with the lab on one material."""

from pathlib import Path
from typing import Annotated

import typer

from spectragate.cli.output import JsonOption, console, messages, print_json, print_table
from spectragate.cli.station import StationArgument
from spectragate.errors import some

app = typer.Typer(no_args_is_help=True, help="Make a station agree with the lab on a material.")

NameArgument = Annotated[str, typer.Argument(metavar="MATERIAL")]


@app.command()
def add(
    directory: StationArgument,
    name: NameArgument,
    reference: Annotated[Path, typer.Argument(help="The lab's spectra of the measured samples.")],
    json: JsonOption = False,
) -> None:
    """Fit a correction to samples from `measure`, in place of any of the same name."""
    from spectragate.cli.reach import perform
    from spectragate.spectra.reading import read_spectra
    from spectragate.station.operations.materials import AddMaterial
    from spectragate.station.portable import PortableSpectra

    added = perform(directory, AddMaterial(name, PortableSpectra.of(read_spectra(reference))))
    if json:
        print_json(added)
    else:
        console.print(f"Added {name}, from {len(added.samples)} samples. {added.summary}")
        console.print(f"Model {added.model} is active.")
    if added.unmeasured:
        messages.print(f"warning: not measured here, and so left out: {some(added.unmeasured)}")


@app.command("list")
def list_materials(directory: StationArgument, json: JsonOption = False) -> None:
    """Show each material's mean CIEDE2000 from the lab, without and with its correction."""
    from spectragate.cli.reach import perform
    from spectragate.station.operations.materials import ListMaterials

    materials, rows = perform(directory, ListMaterials()), []
    if json:
        print_json(materials)
        return
    for material in materials:
        errors = (f"{e.mean:.2f}" if e else "-" for e in (material.before, material.after))
        note = "" if material.stored else "came with the model"
        note = note if material.after else "measure and add it under the present lights"
        rows.append([material.name, str(material.samples), *errors, note])
    print_table(["material", "samples", "before", "after", ""], rows)


@app.command()
def remove(directory: StationArgument, name: NameArgument) -> None:
    """Remove a material that no job needs. Its samples are kept."""
    from spectragate.cli.reach import perform
    from spectragate.station.operations.materials import RemoveMaterial

    console.print(f"Removed {name}. Model {perform(directory, RemoveMaterial(name))} is active.")
