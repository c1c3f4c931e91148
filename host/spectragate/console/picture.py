"""The live picture, developed from a part's own frames. It is for placing regions only."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from starlette.responses import Response

from spectragate.station.frames.pictures import binned
from spectragate.station.loop.view import Glimpse, View, pairs

_WHITE_PERCENTILE = 99.5  # the tile, where there is one
_FAINTEST_WHITE = 0.02
_GAMMA = 2.2


def picture(view: View) -> Response:
    view.ask_for_glimpse()
    if (glimpse := view.glimpse) is None:
        return Response(status_code=204)
    height, width = glimpse.size
    about = {"X-Frame-Size": f"{width}x{height}", "X-Taken": glimpse.time}
    return Response(develop(glimpse), headers=about, media_type="image/jpeg")


@lru_cache(maxsize=1)
def develop(glimpse: Glimpse) -> bytes:
    """A JPEG of the whole frame, with a moving part put back where it was when it triggered."""
    pixel_format, columns = glimpse.pixel_format, pairs(glimpse.size[1], glimpse.cell_px)
    lit, ambient = (
        pixel_format.unpack(rows)[:, columns] for rows in (glimpse.lit, glimpse.ambient)
    )
    signal = cv2.subtract(lit, ambient)  # it stops at 0
    cells = binned(signal, replace(pixel_format, packing=None), 2).astype(np.float32)
    white = np.percentile(cells[::2, ::2], _WHITE_PERCENTILE, axis=(0, 1)).clip(_FAINTEST_WHITE)
    levels = (255 * (cells[..., ::-1] / white[::-1]).clip(0, 1) ** (1 / _GAMMA)).astype(np.uint8)
    back = np.column_stack([np.eye(2), np.divide(glimpse.shift_px, -glimpse.cell_px)])
    return cv2.imencode(".jpg", cv2.warpAffine(levels, back, levels.shape[1::-1]))[1].tobytes()
