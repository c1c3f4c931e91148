"""The grid on which a chart's patches lie, in perspective. Cell (u, v) has its centre at (u, v)."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from spectragate.imaging.chart.blobs import FEWEST_BLOBS, Blobs
from spectragate.imaging.chart.view import Singles
from spectragate.spectra.grid import Floats

Cells = NDArray[np.int64]  # (..., 2)

_TOLERANCE = 0.2  # how far a patch may lie from its cell's centre, as a share of the pitch
_SAFE_SHARE = 0.75  # of a patch's side: the rest is margin
_UNSEEN_SHARE = 0.5  # of the pitch: what is safe in patches whose edges were not seen
_NUDGES = (0.1, 0.1, 0.1, 0.05, 0.03)  # as shares of the pitch: never as far as the next patch
_AROUND = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


@dataclass(frozen=True, eq=False)
class Lattice:
    homography: Floats  # from cells to the view's pixels
    seen: Cells  # the cells known to hold a patch
    safe: Floats  # the size of a patch less its margin, along u and v, as shares of the pitch

    def centres(self, cells: Cells) -> Floats:
        return _project(self.homography, cells)

    def region_sizes(self, cells: Cells) -> Floats:
        """(cells, 2): width and height of the largest upright rectangle safely in each patch."""
        u, v = (
            _project(self.homography, cells + step / 2)
            - _project(self.homography, cells - step / 2)
            for step in np.diag(self.safe)
        )
        bounds = np.abs(u) + np.abs(v)
        # The corners of the patch's bounding box, in units of the patch.
        reach = np.abs(np.linalg.inv(np.stack([u, v], axis=-1))) @ bounds[..., None]
        return np.asarray(bounds / reach.max(axis=1))


def lattice_within(corners: Floats, across: int, down: int, steps: Singles) -> Lattice:
    """The even grid between the outer corners of the corner patches, which go round in order.

    Each corner is nudged to where the patches hold least of the picture's edges, `steps`.
    """
    outer = ((_AROUND + 0.5) * (across, down) - 0.5).astype(np.float32)
    cells = np.indices((across, down)).reshape(2, -1).T
    pitch = np.sqrt(cv2.contourArea(corners.astype(np.float32)) / len(cells))
    nearby = cv2.GaussianBlur(steps, (0, 0), pitch / 5)

    def homography(at: Floats) -> Floats:
        return np.asarray(cv2.getPerspectiveTransform(outer, at.astype(np.float32)), float)

    def edges_held(at: Floats) -> float:
        x, y = _project(homography(at), cells).T - 0.5
        return float(map_coordinates(nearby, [y, x], order=1, mode="nearest").sum())

    for nudge in pitch * np.array(_NUDGES):
        for move in nudge * np.eye(8).reshape(8, 4, 2):
            corners = min((corners, corners + move, corners - move), key=edges_held)
    return Lattice(homography(corners), cells, np.full(2, _UNSEEN_SHARE))


def lattice_through(blobs: Blobs) -> Lattice | None:
    """Grow a grid outward from the middle, so that perspective is learnt before it matters."""
    points = blobs.centres
    basis = _neighbour_steps(points)
    pitch = np.linalg.norm(basis, axis=1)
    if not 0.1 < blobs.area / pitch.prod() < 1.1:
        return None
    seed = points[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()]
    # In these coordinates the grid is nearly the whole numbers.
    local = (points - seed) @ np.linalg.inv(basis)
    distance = np.abs(local).max(axis=1)
    fit, reach = np.eye(3), 1.5
    while reach < 3 * max(distance.max(), 1):
        exact = _project(np.asarray(np.linalg.inv(fit), float), local)
        cells = np.rint(exact).astype(np.int64)
        kept = (np.abs(exact - cells).max(axis=1) < _TOLERANCE) & (distance < reach)
        fit, reach = _fit(cells[kept], local[kept]), 1.5 * reach
    if kept.sum() < max(FEWEST_BLOBS, len(points) / 2):
        return None
    to_pixels = np.vstack([np.column_stack([*basis, seed]), [0, 0, 1]])
    # The gap is taken to be as wide one way as the other: (pitch u - gap)(pitch v - gap) = area.
    gap = pitch.mean() - np.sqrt(np.ptp(pitch) ** 2 / 4 + blobs.area)
    even = pitch - max(gap, 0)  # finding its edges has cost a patch a pixel or more at each
    return Lattice(to_pixels @ fit, cells[kept], np.minimum(even, _SAFE_SHARE * (even + 2)) / pitch)


def _neighbour_steps(points: Floats) -> Floats:
    """(2, 2): the usual step from a patch to the next, along each of the chart's two sides."""
    _, nearest = KDTree(points).query(points, min(len(points), 9))
    steps = (points[nearest][:, 1:] - points[:, None]) @ [1, 1j]
    # Four times the angle is the same for all four directions of a grid.
    turn = np.exp(1j * np.angle(np.sum((steps[:, 0] / abs(steps[:, 0])) ** 4)) / 4)
    found = {}
    for axis in (turn, 1j * turn):
        along = steps / axis
        along = np.where(
            abs(along.imag) < 0.3 * abs(along.real), along * np.sign(along.real), np.inf
        )
        shortest = along[np.arange(len(points)), abs(along).argmin(axis=1)]
        if len(shortest := shortest[np.isfinite(shortest)]) > len(points) / 2:
            single = shortest[abs(shortest) < 1.3 * np.quantile(abs(shortest), 0.25)]
            found[axis] = single.mean() * axis
    first = next(iter(found.values()), turn)
    second = found[1j * turn] if len(found) == 2 else 1j * first  # a chart may be one strip
    return np.array([[first.real, first.imag], [second.real, second.imag]])


def _fit(cells: Cells, points: Floats) -> Floats:
    """The homography of least squares. A faint pull to the identity settles a single strip."""
    (u, v), (x, y) = cells.T, points.T
    plane = np.column_stack([u, v, np.ones(len(u))])
    terms = np.block(
        [
            [plane, 0 * plane, -x[:, None] * plane[:, :2]],
            [0 * plane, plane, -y[:, None] * plane[:, :2]],
        ]
    )
    pull = np.diag([0.01] * 6 + [1.0] * 2)
    misses = np.concatenate([x - u, y - v])
    change = np.linalg.solve(terms.T @ terms + pull, terms.T @ misses)
    return np.asarray(np.eye(3) + np.append(change, 0).reshape(3, 3))


def _project(homography: Floats, points: Floats | Cells) -> Floats:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])
