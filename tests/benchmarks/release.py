"""The first release as a baseline. It is taken from git, and runs on the same libraries."""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

RELEASE = "769ea32"
ROOT = Path(__file__).absolute().parents[2]


class Version:
    """The source in one folder, and a folder for what it writes."""

    def __init__(self, source, place):
        self.place = Path(place).absolute()
        self.place.mkdir()
        packages = (str(source / part) for part in ("host", "device_firmware", "shared", "."))
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(packages),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.place.with_name("bytecode")),
        }

    def python(self, *arguments):
        """Run it, and give the seconds that it took."""
        command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
        done = subprocess.run(command, cwd=self.place, env=self._environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return time.perf_counter() - start

    def run(self, command):
        return self.python("-m", "spectragate", *command.split())


def both_versions(place):
    """The release and this checkout, each with a folder of its own in `place`."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(source := Path(place, "source"), filter="data")
    return Version(source, Path(place, "released")), Version(ROOT, Path(place, "ours"))
