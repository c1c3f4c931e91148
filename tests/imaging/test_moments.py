import os

import numpy as np
import pytest

from spectragate.imaging.kernels.moments import moments
from spectragate.imaging.pixels import PixelFormat
from tests.imaging.support import FORMATS


@pytest.mark.parametrize("name", [*FORMATS, "Mono8", "Mono12p"])
def test_sums_are_numpys_for_any_box_of_a_padded_read_only_frame(name):
    pixel_format, rng = PixelFormat.parse(name), np.random.default_rng(0)
    codes = rng.integers(0, pixel_format.full_scale + 1, (300, 600))
    frame = np.pad(pixel_format.pack(codes), ((0, 0), (0, 3)))[:, :-3]
    frame.flags.writeable = False
    boxes = np.array([[[0, 0, 600, 300], [3, 5, 259, 257], [594, 294, 6, 6], [1, 2, 7, 5]]])
    colours = np.tile(pixel_format.mosaic, (150, 300))
    found = moments(pixel_format, [frame], boxes)
    for box, (x, y, width, height) in enumerate(boxes[0]):
        inside = np.s_[y : y + height, x : x + width]
        for channel, colour in enumerate(pixel_format.colours):
            pixels = codes[inside][colours[inside] == colour]
            kept, at = pixels[pixels < pixel_format.clip_level], (0, box, channel)
            assert found.mean[at] == pytest.approx(kept.mean(), rel=1e-12)
            assert found.variance[at] == pytest.approx(kept.var(), rel=1e-4)
            assert (found.kept[at], found.left_out[at]) == (kept.size, pixels.size - kept.size)
            assert found.zeros[at] == (pixels == 0).sum()


@pytest.mark.parametrize("view", [np.flipud, np.fliplr, np.transpose])
def test_any_view_of_an_array_is_a_frame(view):
    frame = view(np.arange(4000, dtype=np.uint16).reshape(50, 80))
    found = moments(PixelFormat.parse("Mono16"), [frame], np.array([[[4, 6, 20, 10]]]))
    assert found.mean.item() == frame[6:16, 4:24].mean()


def test_threads_share_a_large_job_without_changing_it():
    frame = np.random.default_rng(0).integers(0, 4000, (1000, 1000), np.uint16)
    boxes = np.array([[[x, 0, 900, 1000] for x in range(5)]])
    cores = os.sched_getaffinity(0)
    for _ in range(2):  # the second time, the helpers have been started
        found = moments(PixelFormat.parse("Mono12"), [frame], boxes)
    assert os.sched_getaffinity(0) == cores
    assert found.mean.ravel() == pytest.approx([frame[:, x : x + 900].mean() for x in range(5)])
