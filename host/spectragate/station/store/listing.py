"""A station's jobs at a glance. It reads the folder only, so it needs no lock."""

import msgspec

from spectragate.errors import InputError
from spectragate.models.file import load_model
from spectragate.models.model import Model
from spectragate.station.store.folder import Folder
from spectragate.station.store.jobs import job_files, load_job
from spectragate.station.store.selection import load_selection
from spectragate.station.store.standards import load_taught


class JobSummary(msgspec.Struct, frozen=True):
    name: str
    selected: bool
    regions: int | None = None
    material: str | None = None
    standard: str | None = None
    formula: str | None = None
    tolerance: float | None = None
    problem: str | None = None  # why its file cannot be used


def list_jobs(folder: Folder) -> list[JobSummary]:
    selection = load_selection(folder)
    model = None if selection.model is None else load_model(folder.model(selection.model))
    return [_summary(folder, name, name == selection.job, model) for name in job_files(folder)]


def _summary(folder: Folder, name: str, selected: bool, model: Model | None) -> JobSummary:
    try:
        job = load_job(folder, name)
        taught = None if model is None else load_taught(folder, name, model.setup)
    except InputError as error:
        return JobSummary(name, selected, problem=str(error))
    names = [standard.name for standard in job.standards or ([] if taught is None else [taught])]
    return JobSummary(
        name,
        selected,
        len(job.regions_in(0, 0)),
        job.material,
        ", ".join(names) or None,
        job.difference.label,
        job.tolerance,
    )
