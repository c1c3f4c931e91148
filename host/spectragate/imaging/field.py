"""One part's whole field: maps of Lab, colour difference and reflectance, by 2 x 2 cells."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from spectragate.colorimetry.lab import relative_to_lab
from spectragate.contract.regions import Defect, DefectLimits, Region
from spectragate.errors import InputError
from spectragate.imaging.defects import Survey, survey
from spectragate.imaging.frames import FrameSet
from spectragate.imaging.kernels.cells import Cells, overlap
from spectragate.imaging.kernels.sweep import Output, Window
from spectragate.imaging.photometer import Photometer, Readout
from spectragate.imaging.regions import boxes_of
from spectragate.spectra.grid import BANDS, Floats, Mask, Singles

_STRIP_CELLS = 1 << 14  # the model may hold a thousand numbers for each
_AGREEMENT = 0.02  # in CIELAB: a region that the part's tangent misses by more gets its own
_BRIGHTEST_STANDARD = 3.0  # above any fluorescent white; a standard in percent is refused


class Field:
    """Maps of one cycle, for as long as its frames are on loan. `Meter.field` makes it.

    Cell [i, j] covers the pixels from (2j, 2i), as regions count them, whatever the shifts. A cell
    that is clipped, starved or shifted out of the frame is NaN.
    `predict` takes the photometer's responses to reflectance, and `weights` that to XYZ / white.
    """

    def __init__(
        self,
        photometer: Photometer,
        cycle: FrameSet,
        readout: Readout,
        predict: Callable[[Floats], Floats],
        weights: Floats,
    ) -> None:
        self._readout, self._predict, self._weights = readout, predict, weights
        self._size = photometer.flat.size
        corners = photometer.boxes[:, :2]
        self._regions = np.hstack([corners, corners + photometer.boxes[:, 2:]]) // 2
        # Each cell's room light is read where its piece of the part lay in the ambient frame.
        shares = cycle.ambient_shares * photometer.room_gains(cycle, readout)
        cycle = replace(cycle, ambient_shares=shares)
        self._cells = Cells(photometer.flat, cycle, readout.light, readout.mixing)

    def lab(self, area: Region | None = None) -> Singles:
        """L*, a*, b* as (rows, columns, 3), of the frame or of an area."""
        return self._map(self._window(area), Output.LAB, None)

    def difference(self, standard: ArrayLike, area: Region | None = None) -> Singles:
        """CIEDE2000 from a reflectance spectrum, as (rows, columns)."""
        spectrum = np.squeeze(np.asarray(standard, float))
        if spectrum.shape != (BANDS,) or not (np.abs(spectrum) < _BRIGHTEST_STANDARD).all():
            raise InputError(f"a standard is {BANDS} reflectances on a scale of 0 to 1")
        lab = relative_to_lab(spectrum @ self._weights)
        return self._map(self._window(area), Output.DIFFERENCE, lab)[..., 0]

    def defects(self, limits: DefectLimits, area: Region | None = None) -> tuple[Defect, ...]:
        """Stains and streaks against the area's own colour, in the frame's pixels."""
        return self.survey(limits, area).defects

    def survey(
        self, limits: DefectLimits, area: Region | None = None, inside: Mask | None = None
    ) -> Survey:
        """As `defects`, with their map. `inside` narrows the area to some of its cells."""
        left, top, _, _ = self._window(area)
        return survey(self.lab(area), limits, (2 * left, 2 * top), inside)

    def reflectance_strips(self, area: Region | None = None) -> Iterator[Singles]:
        """The cube from the top down, as (some rows, columns, 31), by the model in full."""
        left, top, right, bottom = self._window(area)
        rows = max(1, _STRIP_CELLS // (right - left))
        for y in range(top, bottom, rows):
            responses = self._cells.responses((left, y, right, min(y + rows, bottom)))
            strip = np.full((*responses.shape[:2], BANDS), np.nan, np.float32)
            if (known := np.isfinite(responses).all(axis=2)).any():
                strip[known] = self._predict(responses[known].astype(float))
            yield strip

    def _window(self, area: Region | None) -> Window:
        if area is None:
            return self._cells.whole
        x, y, width, height = (boxes_of([area], self._size)[0] // 2).tolist()
        return x, y, x + width, y + height

    def _map(self, window: Window, output: Output, standard: Floats | None) -> Singles:
        out = self._cells.blank(window, 3 if output == Output.LAB else 1)
        for part, to_xyz in self._tangents:
            self._cells.fill(out, window, part, output, to_xyz, standard)
        return out

    @cached_property
    def _tangents(self) -> list[tuple[Window, Floats]]:
        """The model made linear about the part's colour, then about each region far from that."""
        valid = self._readout.valid
        responses = self._readout.responses[valid]
        (main,) = self._linearised(self._typical(responses)[None])
        if not valid.any():
            return [(self._cells.whole, main)]
        measured = relative_to_lab(self._predict(responses) @ self._weights)
        missed = relative_to_lab(responses @ main[:-1] + main[-1]) - measured
        far = np.linalg.norm(missed, axis=1) > _AGREEMENT
        own = self._linearised(responses[far]) if far.any() else ()
        parts = map(tuple, self._regions[valid][far].tolist())
        return [(self._cells.whole, main), *zip(parts, own, strict=True)]

    def _typical(self, responses: Floats) -> Floats:
        """The most ordinary of the valid regions, or else of the first region's usable cells."""
        if not len(responses):
            cells = self._cells.responses(overlap(self._cells.whole, self._regions[0].tolist()))
            usable = cells[np.isfinite(cells).all(axis=2)].astype(float)
            return np.median(usable, axis=0) if len(usable) else np.full(cells.shape[2], 0.5)
        middle = np.sort(responses, axis=0)[len(responses) // 2]
        distances = np.abs(responses - middle).sum(axis=1)
        return np.asarray(responses[distances.argmin()])

    def _linearised(self, responses: Floats) -> Floats:
        """For each row, the affine map to XYZ / white that touches the model there."""
        count, channels = responses.shape
        steps = 0.01 * np.abs(responses) + 1e-3
        moves = np.vstack([np.eye(channels), -np.eye(channels), np.zeros(channels)])
        probes = responses[:, None] + moves * steps[:, None]
        xyz = (self._predict(probes.reshape(-1, channels)) @ self._weights).reshape(count, -1, 3)
        slopes = (xyz[:, :channels] - xyz[:, channels:-1]) / (2 * steps[..., None])
        return np.concatenate([slopes, xyz[:, -1:] - responses[:, None] @ slopes], axis=1)
