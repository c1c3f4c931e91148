"""What `measure --frames` measures with: a station's files, or a model and frames of the plate."""

from collections.abc import Iterator
from pathlib import Path

from spectragate.errors import InputError
from spectragate.imaging.meter import Meter
from spectragate.imaging.pixels import PixelFormat
from spectragate.imaging.region_table import read_regions
from spectragate.inspection.job import Job
from spectragate.models.file import load_model
from spectragate.models.model import Model
from spectragate.station.calibration import Calibration, calibration_path, load_calibration
from spectragate.station.config import load_config
from spectragate.station.drift import Drift
from spectragate.station.folder import Folder
from spectragate.station.jobs import load_job
from spectragate.station.readings import SampleReading, correction_for
from spectragate.station.saved_frames import TIMING, flat_field_of, measure_frames
from spectragate.station.selection import load_selection


def read_saved(
    source: Path,
    folders: list[Path],
    material: str | None,
    white: Path | None,
    pixel_format: str | None,
    regions: Path | None,
) -> Iterator[SampleReading]:
    """It only reads the station's folder, so takes no lock and opens no device."""
    if len({folder.resolve().name for folder in folders}) < len(folders):
        raise InputError("a sample takes its folder's name, and two of these folders share one")
    job, tile, drift = Job(), None, None
    if source.is_file():
        model = load_model(source)
    else:
        config, selection = load_config(station := Folder(source)), load_selection(station)
        if selection.model is None:
            raise InputError("the station has no active model; commission it")
        model, job = load_model(station.model(selection.model)), load_job(station, selection.job)
        tile = config.white.tile_region
    if white and pixel_format:
        flat = flat_field_of(white, model, PixelFormat.parse(pixel_format))
    elif white or pixel_format or source.is_file():
        raise InputError("with no station's calibration, give both --white and --pixel-format")
    else:
        calibration = _calibration(station, model)
        flat, drift = calibration.flat, Drift(config, calibration, ageing=False)
        if tile is None and not all((folder / TIMING).exists() for folder in folders):
            raise InputError(
                f"with no tile and no {TIMING}, the exposures are unknown; add --white"
            )
    places = read_regions(regions) if regions else job.regions_in(*flat.size[::-1])
    known = correction_for(model, material)
    meter = Meter.calibrated(model, places, flat, tile, known, highlights=job.highlights)
    for folder in folders:
        yield from measure_frames(folder, meter, material, drift)


def _calibration(station: Folder, model: Model) -> Calibration:
    lights = model.setup.lights
    if lights is None or not (path := calibration_path(station, lights)).exists():
        raise InputError("the station is not standardized for its model; give --white")
    return load_calibration(path).in_order(lights)
