"""GenICam's raw pixel formats: bit depth, colour mosaic and packing."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spectragate.errors import InputError

Pixels = NDArray[Any]  # a frame as the camera lays it out; its rows may lie apart

_NAME = re.compile(r"(?:Mono|Bayer(RG|GR|GB|BG))(8|10|12|16|10p|12p|10Packed|12Packed)")
_MOSAICS = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR", None: ("",) * 4}

# A packed format repeats a group of pixels in a group of bytes. Each pixel of the group is made
# of two runs of bits: (byte of the group, lowest bit there, number of bits), low run first.
Run = tuple[int, int, int]
PACKINGS: dict[str, tuple[tuple[Run, Run], ...]] = {
    "10p": (
        ((0, 0, 8), (1, 0, 2)),
        ((1, 2, 6), (2, 0, 4)),
        ((2, 4, 4), (3, 0, 6)),
        ((3, 6, 2), (4, 0, 8)),
    ),
    "12p": (((0, 0, 8), (1, 0, 4)), ((1, 4, 4), (2, 0, 8))),
    "10Packed": (((1, 0, 2), (0, 0, 8)), ((1, 4, 2), (2, 0, 8))),
    "12Packed": (((1, 0, 4), (0, 0, 8)), ((1, 4, 4), (2, 0, 8))),
}


@dataclass(frozen=True)
class PixelFormat:
    """How a frame holds its codes."""

    name: str
    bits: int
    packing: str | None  # a key of PACKINGS
    mosaic: tuple[tuple[str, str], tuple[str, str]]  # the colour at [y % 2][x % 2]

    @classmethod
    def parse(cls, name: str) -> Self:
        """The format that GenICam calls `name`."""
        if not (match := _NAME.fullmatch(name)):
            raise InputError(
                f"pixel format {name!r} cannot be measured; choose Mono, BayerRG, BayerGR, BayerGB "
                "or BayerBG, followed by 8, 10, 12, 16, 10p, 12p, 10Packed or 12Packed"
            )
        order, depth = match.groups()
        sites = _MOSAICS[order]
        mosaic = (sites[0], sites[1]), (sites[2], sites[3])
        return cls(name, int(depth[:2]), depth if depth in PACKINGS else None, mosaic)

    @property
    def full_scale(self) -> int:
        """The highest code."""
        return (1 << self.bits) - 1

    @property
    def clip_level(self) -> int:
        """The lowest code that counts as clipped. Padded low bits can hold a camera below full."""
        return 255 << self.bits - 8

    @property
    def packed(self) -> bool:
        return self.packing is not None

    @property
    def colours(self) -> tuple[str, ...]:
        """The camera's channels, in the order of a response table."""
        return ("R", "G", "B") if self.mosaic[0][0] else ("",)

    @cached_property
    def sites(self) -> list[list[int]]:
        """The mosaic as places in `colours`."""
        return [[self.colours.index(colour) for colour in row] for row in self.mosaic]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The element type of a frame."""
        return np.dtype(np.uint8 if self.packed or self.bits == 8 else np.uint16)

    @property
    def group(self) -> tuple[int, int]:
        """The fewest pixels that fill whole elements of a frame, and how many they fill."""
        if self.packing is None:
            return 1, 1
        return len(PACKINGS[self.packing]), len(PACKINGS[self.packing]) + 1

    def row_bytes(self, width: int) -> int:
        """The bytes in a row of `width` pixels, without padding."""
        pixels, elements = self.group
        if width % pixels:
            raise InputError(f"{self.name} needs a width that is a multiple of {pixels}: {width}")
        return width // pixels * elements * self.dtype.itemsize

    def size(self, frame: Pixels) -> tuple[int, int]:
        """The height and width in pixels of a frame, which must be in this format."""
        pixels, elements = self.group
        if frame.ndim != 2 or frame.dtype != self.dtype or frame.shape[1] % elements:
            rows = f" with rows of whole {elements}-byte groups" if self.packed else ""
            raise InputError(
                f"a {self.name} frame is a 2-D {self.dtype} array{rows}, "
                f"not {frame.dtype} of shape {frame.shape}"
            )
        return frame.shape[0], frame.shape[1] // elements * pixels

    def pack(self, codes: NDArray[Any]) -> Pixels:
        """The frame that holds (height, width) whole codes from 0 to `full_scale`."""
        if self.packing is None:
            return np.asarray(codes, self.dtype)
        pixels, elements = self.group
        codes = np.asarray(codes, np.uint16)
        frame = np.zeros((codes.shape[0], self.row_bytes(codes.shape[1])), np.uint8)
        for pixel, runs in enumerate(PACKINGS[self.packing]):
            rest = codes[:, pixel::pixels]
            for byte, lowest, count in runs:
                frame[:, byte::elements] |= (rest & (1 << count) - 1).astype(np.uint8) << lowest
                rest = rest >> count
        return frame

    def unpack(self, frame: Pixels) -> NDArray[Any]:
        """A frame's codes as (height, width); the frame itself unless it is packed."""
        size = self.size(frame)
        if self.packing is None:
            return frame
        pixels, elements = self.group
        codes = np.zeros(size, np.uint16)
        for pixel, runs in enumerate(PACKINGS[self.packing]):
            filled = 0
            for byte, lowest, count in runs:
                run = frame[:, byte::elements] >> lowest & (1 << count) - 1
                codes[:, pixel::pixels] |= run.astype(np.uint16) << filled
                filled += count
        return codes
