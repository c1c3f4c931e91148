"""Changing the job, the lot or the pause, which an operator at the line does not wait for."""

from pathlib import Path

import msgspec

from spectragate.station.dialling import Question, ask, listening
from spectragate.station.store.folder import Folder
from spectragate.station.store.selection import Selection


def change_selection(directory: Path, command: str, **arguments: str) -> Selection:
    """Only where no daemon runs is the code that measures loaded, which takes over a second."""
    if listening(folder := Folder(directory)):
        return msgspec.convert(ask(folder, Question(command, arguments)), Selection)
    from spectragate.cli.reach import perform
    from spectragate.station.operations.catalogue import parse

    selection: Selection = perform(directory, parse(command, arguments, remote=False))
    return selection
