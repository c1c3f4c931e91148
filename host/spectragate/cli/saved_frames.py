"""What `measure --frames` measures with: a station's files, or a model and frames of the plate."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import astuple, replace

from spectragate.cli.output import console, print_table, progress
from spectragate.errors import InputError
from spectragate.imaging.flatfield import FlatField
from spectragate.imaging.pixels import PixelFormat
from spectragate.imaging.region_table import read_regions
from spectragate.imaging.regions import Region
from spectragate.inspection.job import Job
from spectragate.inspection.judge import Judge
from spectragate.models.file import load_model
from spectragate.models.model import Model
from spectragate.station.calibration import Calibration, calibration_path, load_calibration
from spectragate.station.config import load_config
from spectragate.station.drift import Drift
from spectragate.station.examiner import Examiner
from spectragate.station.failed_parts import PART, load_failed_part
from spectragate.station.folder import Folder
from spectragate.station.jobs import load_job
from spectragate.station.readings import SampleReading, correction_for
from spectragate.station.saved_frames import TIMING, SavedCycle, file_stem, flat_field_of
from spectragate.station.selection import load_selection


def read_saved(
    source: Path,
    folders: list[Path],
    material: str | None,
    white: Path | None = None,
    pixel_format: str | None = None,
    regions: Path | None = None,
    maps: Path | None = None,
) -> Iterator[SampleReading]:
    """It only reads the station's folder, so takes no lock and opens no device."""
    if len({folder.resolve().name for folder in folders}) < len(folders):
        raise InputError("a sample takes its folder's name, and two of these folders share one")
    failed = [folder for folder in folders if (folder / PART).exists()]
    if failed and (white or pixel_format):
        raise InputError(f"{failed[0]} brings its own calibration; leave out --white")
    places = read_regions(regions) if regions else ()
    examiner = None
    for folder in folders:
        if folder in failed:
            cycle = _failed_part(folder, material, places)
        else:
            examiner = examiner or _examiner(source, folders, material, white, pixel_format, places)
            cycle = SavedCycle(folder, examiner, material)
        with progress(folder.name) as show:
            readings = cycle.measure(maps, show)
        yield from readings


def map_sample(
    station: Path, name: str, files: dict[str, bytes], material: str | None, maps: Path
) -> None:
    """Write the maps of a sample whose frames a station has just sent."""
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch) / file_stem(name)).mkdir()
        for file, content in files.items():
            (folder / Path(file).name).write_bytes(content)
        list(read_saved(station, [folder], material, maps=maps))


def print_verdicts(readings: list[SampleReading]) -> None:
    """Of failed parts that were measured again."""
    parts = {one.name.partition("/")[0]: one for one in readings if one.verdict}
    for name, part in parts.items():
        console.print(f"{name}: {part.verdict}")
        if part.defects:
            rows = ([_shown(value) for value in astuple(defect)] for defect in part.defects)
            print_table(["defect at x", "y", "width", "height", "area", "difference"], rows)


def _shown(value: float | None) -> str:
    return "-" if value is None else str(round(value, 2))


def _failed_part(folder: Path, material: str | None, places: tuple[Region, ...]) -> SavedCycle:
    """By the model, calibration and job of its time. Other regions are measured, not judged."""
    part = load_failed_part(folder)
    material, flat = material or part.job.material, part.calibration.flat
    job = replace(part.job, material=correction_for(part.model, material))
    if places:
        judge = _measuring(part.model, job, places, flat)
    else:
        judge = Judge(part.model, job, job.regions_in(*flat.size[::-1]), part.taught, part.belt)
    drift = Drift(part.config, part.calibration, ageing=False)
    examiner = Examiner(judge, flat, part.config.white.tile_region, drift)
    return SavedCycle(folder, examiner, material, part.shifts, judged=not places)


def _measuring(model: Model, job: Job, places: tuple[Region, ...], flat: FlatField) -> Judge:
    """One with no standard. Regions that the user gives stay where they are in the frame."""
    job = replace(job, standards=(), defects=None, locate=None if places else job.locate)
    return Judge(model, job, places or job.regions_in(*flat.size[::-1]))


def _examiner(
    source: Path,
    folders: list[Path],
    material: str | None,
    white: Path | None,
    pixel_format: str | None,
    places: tuple[Region, ...],
) -> Examiner:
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
    job = replace(job, material=correction_for(model, material))
    return Examiner(_measuring(model, job, places, flat), flat, tile, drift)


def _calibration(station: Folder, model: Model) -> Calibration:
    lights = model.setup.lights
    if lights is None or not (path := calibration_path(station, lights)).exists():
        raise InputError("the station is not standardized for its model; give --white")
    return load_calibration(path).in_order(lights)
