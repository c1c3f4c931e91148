"""Pictures of charts that owe nothing to the simulator: drawn flat, then warped by OpenCV."""

from dataclasses import dataclass

import cv2
import numpy as np

NM = np.arange(400, 701, 10)
PITCH = 40


def pigments(count, seed=0):
    """Smooth random spectra, from dark to light."""
    random = np.random.default_rng(seed)
    waves = np.cos(np.outer(np.arange(6), np.linspace(0, np.pi, 31)))
    return 0.02 + 0.88 / (
        1 + np.exp(0.8 - random.normal(size=(count, 6)) * [1.2, 1, 1, 0.6, 0.3, 0.2] @ waves)
    )


def sensitivities(channels):
    peaks = np.linspace(400, 700, channels + 2)[1:-1, None]
    curves = np.exp(-0.5 * ((NM - peaks) / max(90 / channels, 9)) ** 2)
    return curves / curves.sum(axis=1, keepdims=True)


@dataclass
class Painted:
    picture: np.ndarray
    patches: np.ndarray  # which patch each value shows, or -1
    corners: list  # in the frame, whose pixels are half the picture's

    def strays(self, regions):
        """The regions that hold anything but their own patch."""
        return [
            r.name
            for patch, r in enumerate(regions)
            if np.any(
                self.patches[r.y // 2 : (r.y + r.height) // 2, r.x // 2 : (r.x + r.width) // 2]
                != patch
            )
        ]


def paint(
    reflectance,
    rows,
    columns,
    *,
    size=(320, 240),
    channels=3,
    turn_deg=0,
    mirrored=False,
    by_column=False,
    keystone=0,
    oblong=1,
    share=0.75,
    gap=6,
    ground=0.03,
    cast=1,
    noise=0.003,
    blur=0.6,
):
    numbers = np.arange(rows * columns).reshape((rows, columns), order="F" if by_column else "C")
    numbers[numbers >= len(reflectance)] = -1
    cell = np.pad(np.ones((PITCH - gap, PITCH - gap), int), gap // 2)
    flat = np.kron(numbers + 1, cell).astype(np.float32)

    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    shape = square * [columns * oblong * (-1 if mirrored else 1), rows] @ [1, 1j]
    shape = shape.real * (1 + keystone * square[:, 1]) + 1j * shape.imag
    shape *= np.exp(1j * np.radians(turn_deg))
    corners = np.column_stack([shape.real, shape.imag])
    corners = corners * share * np.min(size / np.ptp(corners, axis=0)) + np.multiply(size, 0.53)
    outer = (square + 1) / 2 * flat.shape[::-1]
    warp = cv2.getPerspectiveTransform(np.float32(outer - 0.5), np.float32(corners - 0.5))
    patches = cv2.warpPerspective(flat, warp, size, flags=cv2.INTER_NEAREST).astype(int) - 1

    colours = np.vstack([reflectance @ sensitivities(channels).T, np.full(channels, ground)])
    picture = colours.astype(np.float32)[patches]
    side = size[1] // 10
    picture[side // 4 : side, side // 4 : side] = 0.9  # the white tile
    picture = cv2.GaussianBlur(picture, (0, 0), blur).reshape(picture.shape) * np.float32(cast)
    grain = np.random.default_rng(1).standard_normal(picture.shape, np.float32)
    return Painted(picture + np.float32(noise) * grain, patches, (2 * corners).tolist())
