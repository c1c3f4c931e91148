"""Putting a model to work on a station, and taking a copy of it."""

from spectragate.files import write_file
from spectragate.models.file import decode_model, encode_model
from spectragate.station.materials import refit_materials
from spectragate.station.operations.operation import Operation, Progress
from spectragate.station.station import Station


class ActivateModel(Operation[str], frozen=True):
    """Measure with this model from the next part on. Gives its id."""

    command = "activate-model"

    content: bytes

    def perform(self, station: Station, progress: Progress) -> str:
        model = decode_model(self.content, "the model")
        station.connect()
        station.calibration(station.lights_of(model))
        model = refit_materials(station.folder, model).model
        write_file(station.folder.model(model.id), encode_model(model))
        station.select(model=model.id)
        station.reporter.event("info", "model_activated", f"model {model.id} is active")
        return model.id


class ExportModel(Operation[bytes], frozen=True):
    """Give the active model's file."""

    command = "export-model"

    def perform(self, station: Station, progress: Progress) -> bytes:
        return encode_model(station.model())
