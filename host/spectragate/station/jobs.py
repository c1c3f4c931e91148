"""jobs/NAME.toml: what to measure on a product."""

import msgspec

from spectragate.imaging.regions import Region
from spectragate.station.folder import Folder
from spectragate.station.toml import read_toml

VERSION = 1


class Job(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    material: str | None = None
    regions: tuple[Region, ...] = ()

    def regions_in(self, width: int, height: int) -> tuple[Region, ...]:
        """The job's regions; with none given, the middle quarter of each side of the frame."""
        middle = Region("centre", 3 * width // 8, 3 * height // 8, width // 4, height // 4)
        return self.regions or (middle,)


def load_job(folder: Folder, name: str) -> Job:
    return read_toml(folder.jobs / f"{name}.toml", Job, VERSION)
