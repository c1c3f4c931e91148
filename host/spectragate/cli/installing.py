"""The `model` commands that reach a station."""

from spectragate.cli.model import ModelArgument
from spectragate.cli.output import OutputOption, console
from spectragate.cli.station import StationArgument


def install(directory: StationArgument, model: ModelArgument) -> None:
    """Make a model the station's active one. Standardize under its lights first."""
    from spectragate.cli.reach import perform
    from spectragate.models.file import encode_model, load_model
    from spectragate.station.operations.models import ActivateModel

    model_id = perform(directory, ActivateModel(encode_model(load_model(model))))
    console.print(f"Model {model_id} is active.")


def export(directory: StationArgument, output: OutputOption) -> None:
    """Write a copy of the station's active model."""
    from spectragate.cli.reach import perform
    from spectragate.files import write_file
    from spectragate.station.operations.models import ExportModel

    write_file(output, perform(directory, ExportModel()))
