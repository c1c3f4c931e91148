"""What a station is set to measure with. It outlasts a restart, and changes in one step."""

import msgspec

from spectragate.files import decode_document, encode_document, write_file
from spectragate.station.store.folder import Folder

VERSION = 1


class Selection(msgspec.Struct, frozen=True):
    model: str | None = None
    job: str = "default"
    lot: str | None = None
    paused: bool = False


def load_selection(folder: Folder) -> Selection:
    path = folder.selection
    if not path.exists():
        return Selection()
    return decode_document("selection", VERSION, Selection, path.read_bytes(), path)


def save_selection(folder: Folder, selection: Selection) -> None:
    write_file(folder.selection, encode_document("selection", VERSION, selection))
