"""The loops that turn a Lab map into each cell's CIEDE2000 from one colour."""

import numpy as np

from spectragate.imaging.kernels.cell_colour import (
    FIRST,
    RUN,
    RUN_FLOATS,
    SECOND,
    THIRD,
    Lab,
    run_to_de2000,
)
from spectragate.imaging.kernels.compiled import kernel
from spectragate.spectra.grid import Mask, Singles


@kernel
def offsets_from(lab: Singles, known: Mask, colour: Lab) -> Singles:
    out, nothing = np.empty_like(lab), (np.float32(0), np.float32(0), np.float32(0))
    for i in range(len(known)):
        light, a, b = lab[3 * i] - colour[0], lab[3 * i + 1] - colour[1], lab[3 * i + 2] - colour[2]
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = (light, a, b) if known[i] else nothing
    return out


@kernel
def differences_of(offsets: Singles, known: Mask, colour: Lab) -> Singles:
    out, run = np.empty(len(known), np.float32), np.empty(RUN_FLOATS, np.float32)
    for start in range(0, len(known), RUN):
        count, some = min(RUN, len(known) - start), offsets[3 * start :]
        for i in range(count):
            run[FIRST + i] = colour[0] + some[3 * i]
            run[SECOND + i] = colour[1] + some[3 * i + 1]
            run[THIRD + i] = colour[2] + some[3 * i + 2]
        run_to_de2000(run, count, colour, run)
        for i in range(count):
            at = np.uint64(start + i)
            out[at] = run[FIRST + i] if known[at] else np.float32(np.nan)
    return out
