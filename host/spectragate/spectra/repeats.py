"""Rows that share a name."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from spectragate.errors import some
from spectragate.spectra.grid import Floats
from spectragate.spectra.source import Source


def rows_by_name(names: Sequence[str], source: Source) -> dict[str, list[int]]:
    """Each name that remains under the option `repeats`, with the rows to average for it."""
    groups = defaultdict(list)
    for row, name in enumerate(names):
        groups[name].append(row)
    repeated = [name for name, rows in groups.items() if len(rows) > 1]
    choice = source.options.get("repeats")
    if repeated and choice is None:
        raise source.question(f"more than one sample is named {some(repeated)}", "repeats")
    if choice == "number":
        numbered = list(names)
        for name in repeated:
            free = (new for n in count(2) if (new := f"{name} ({n})") not in groups)
            for row in groups[name][1:]:
                numbered[row] = next(free)
        return {name: [row] for row, name in enumerate(numbered)}
    kept = {"first": slice(1), "last": slice(-1, None)}.get(choice or "", slice(None))
    return {name: rows[kept] for name, rows in groups.items()}


def averaged(values: Floats, groups: dict[str, list[int]]) -> Floats:
    sizes = np.array([len(rows) for rows in groups.values()])
    ordered = values[[row for rows in groups.values() for row in rows]]
    return np.asarray(np.add.reduceat(ordered, sizes.cumsum() - sizes) / sizes[:, None])
