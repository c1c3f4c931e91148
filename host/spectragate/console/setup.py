"""The jobs and the active model, read from the station's folder without troubling the line."""

from typing import Any

import msgspec

from spectragate.colorimetry.lab import ILLUMINANTS
from spectragate.console.window import Window
from spectragate.inspection.job import Job
from spectragate.models.file import load_model
from spectragate.spectra.conditions import describe
from spectragate.station.operations.editing import job_revision
from spectragate.station.store.jobs import load_job
from spectragate.station.store.listing import list_jobs


def jobs(window: Window) -> dict[str, Any]:
    """Every job at a glance, and what a job may choose from."""
    model = active_model(window)
    return {
        "jobs": list_jobs(window.folder),
        "defaults": msgspec.structs.asdict(Job()),
        "illuminants": list(ILLUMINANTS),
        "materials": list(model["corrections"]) if model else [],
    }


def job(window: Window, name: str) -> dict[str, Any]:
    # In this order, an edit that comes between the two can only make saving refuse.
    revision = job_revision(window.folder, name)
    return {"name": name, "revision": revision, "job": load_job(window.folder, name)}


def active_model(window: Window) -> dict[str, Any] | None:
    if (model_id := window.service.status().model) is None:
        return None
    model = load_model(window.folder.model(model_id))
    return {
        "id": model.id,
        "channels": model.channels,
        "setup": model.setup,
        "conditions": describe(model.conditions),
        "training": model.training,
        "corrections": {
            name: {"method": c.method, "before": c.before.mean, "after": c.after.mean}
            for name, c in model.corrections.items()
        },
    }
