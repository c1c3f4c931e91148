"""The ways in which a list of patches can be laid on a grid."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from spectragate.imaging.chart.lattice import Cells

_COVER = 0.85  # a layout must hold this share of the patches seen in the one that holds most


def layouts(
    count: int, line_lengths: Iterable[int], seen: NDArray[np.bool_], usable: NDArray[np.bool_]
) -> Iterator[Cells]:
    """Each layout, (count, 2), that keeps to the usable cells and covers the patches seen.

    Patches run along a line and then on in the next. A line may run along either axis, and each
    axis either way: that covers the four turns, their mirror images, and rows or columns first.
    """
    placings = []
    for length, swapped in product(line_lengths, (False, True)):
        line, place = np.divmod(np.arange(count), length)
        cells = np.column_stack([line, place] if swapped else [place, line])
        extent = tuple(cells.max(axis=0) + 1)
        if np.all(np.less_equal(extent, seen.shape)):
            cover = sliding_window_view(seen, extent).sum(axis=(2, 3))
            placings.append((cells, cover * sliding_window_view(usable, extent).all(axis=(2, 3))))
    most = max((cover.max() for _, cover in placings), default=0)
    for cells, cover in placings:
        turned = [np.where(f, cells.max(axis=0) - cells, cells) for f in product((0, 1), repeat=2)]
        for origin in np.argwhere(cover >= max(_COVER * most, 1)):
            yield from (origin + layout for layout in turned)
