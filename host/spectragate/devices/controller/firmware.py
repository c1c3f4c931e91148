"""The files that make up the firmware."""

import shutil
from pathlib import Path

import spectragate_firmware
import spectragate_link


def copy_firmware(flash: Path) -> None:
    """Lay the firmware out in a folder as it lies on the board."""
    firmware, link = (Path(*p.__path__) for p in (spectragate_firmware, spectragate_link))
    for package in firmware, link:
        ignore = shutil.ignore_patterns("__pycache__", "main.py", "py.typed")
        shutil.copytree(package, flash / package.name, ignore=ignore)
    # A wheel can hold main.py only inside the package. In a checkout it lies beside it.
    packaged = firmware / "main.py"
    shutil.copy(packaged if packaged.exists() else firmware.parent / "main.py", flash)
