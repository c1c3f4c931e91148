import numpy as np
import pytest
from harvesters.util.pfnc import Dictionary

from spectragate.errors import InputError
from spectragate.imaging.pixels import PixelFormat


@pytest.mark.parametrize("name", ["Mono10p", "Mono12p", "Mono10Packed", "Mono12Packed"])
def test_packed_frames_read_as_harvesters_reads_them(name):
    pixel_format = PixelFormat.parse(name)
    codes = np.random.default_rng(0).integers(0, pixel_format.full_scale + 1, (6, 16))
    frame = pixel_format.pack(codes)
    assert frame.shape == (6, pixel_format.row_bytes(16))
    assert Dictionary.get_proxy(name).expand(frame.ravel()).tolist() == codes.ravel().tolist()
    assert pixel_format.unpack(frame).tolist() == codes.tolist()


def test_a_bayer_name_spells_the_first_row():
    assert PixelFormat.parse("BayerGB12").mosaic == (("G", "B"), ("R", "G"))
    assert PixelFormat.parse("Mono8").colours == ("",)


@pytest.mark.parametrize("name", ["RGB8", "BayerRG14", "bayerrg12", "Mono12p "])
def test_other_formats_are_refused(name):
    with pytest.raises(InputError, match="choose Mono, BayerRG"):
        PixelFormat.parse(name)


def test_a_packed_row_must_end_on_a_whole_group():
    with pytest.raises(InputError, match="multiple of 4"):
        PixelFormat.parse("Mono10p").row_bytes(642)
