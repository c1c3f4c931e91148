"""The parts of a frame that are measured."""

import msgspec


class Region(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rectangle in the frame's pixels, counted from its top left corner."""

    name: str
    x: int
    y: int
    width: int
    height: int
