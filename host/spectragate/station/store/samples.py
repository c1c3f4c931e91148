"""The raw responses of named samples, kept so that any later model can read them again."""

import hashlib
from pathlib import Path

import msgspec

from spectragate.files import decode_document, encode_document, write_file
from spectragate.spectra.lights import Setup
from spectragate.station.store.portable import PortableResponses

VERSION = 1


def save_sample(place: Path, material: str | None, sample: PortableResponses) -> None:
    """`sample` has one row. It replaces only its namesake of the same material and setup."""
    place.mkdir(exist_ok=True)
    path = _path(place, material, sample.names[0], sample.setup)
    write_file(path, encode_document("sample", VERSION, sample))


def load_sample(
    place: Path, material: str | None, name: str, setup: Setup
) -> PortableResponses | None:
    if not (path := _path(place, material, name, setup)).exists():
        return None
    return decode_document("sample", VERSION, PortableResponses, path.read_bytes(), path)


def file_key(*parts: object) -> str:
    """Stands in a file's name for users' text, which could hold anything."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


def setup_key(setup: Setup) -> str:
    return file_key(setup.lights and setup.lights.mixtures(), setup.camera, setup.plate)


def _path(place: Path, material: str | None, name: str, setup: Setup) -> Path:
    return place / f"{file_key(material, name)}-{setup_key(setup)}.json"
