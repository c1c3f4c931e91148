import ctypes
import mmap
import tracemalloc
from functools import cache

import colour
import cv2
import numpy as np
import pytest

from spectragate.colorimetry.difference import de2000
from spectragate.colorimetry.lab import to_lab
from spectragate.contract.regions import Region
from spectragate.errors import InputError
from spectragate.imaging import flatfield
from spectragate.imaging.meter import Meter
from spectragate.spectra.optics import HALO_WIDTHS, Optics
from tests.imaging.support import (
    FORMATS,
    LEFT,
    RIGHT,
    TILE,
    Bench,
    known_model,
    model_of,
    responses_of,
    smooth_spectra,
)

STANDARD, OTHER = smooth_spectra(2, seed=7)


def meter_on(bench, white=1.0, **options):
    return Meter.calibrated(known_model(), [LEFT, RIGHT], bench.flat(white), **options)


def cells(region):
    rows = slice(-(-region.y // 2), (region.y + region.height) // 2)
    return rows, slice(-(-region.x // 2), (region.x + region.width) // 2)


def confetti(bench):
    """Another spectrum in every cell, and the frames that show them."""
    height, width = (side // 2 for side in bench.size)
    spectra = smooth_spectra(height * width, seed=2).reshape(height, width, 31)
    return spectra, responses_of(spectra).repeat(2, axis=0).repeat(2, axis=1)


@cache
def weights():
    """By colour-science's ASTM E308, under D65 for the 10 degree observer."""
    observer = colour.MSDS_CMFS["CIE 1964 10 Degree Standard Observer"]
    bands = colour.MultiSpectralDistributions(np.eye(31), range(400, 701, 10))
    return colour.msds_to_XYZ(bands, observer, colour.SDS_ILLUMINANTS["D65"], method="ASTM E308")


def lab_of(spectra):
    return colour.XYZ_to_Lab(spectra @ weights() / weights().sum(axis=0), (1 / 3, 1 / 3))


@pytest.mark.filterwarnings("ignore::colour.utilities.ColourRuntimeWarning")  # it fits the ranges
@pytest.mark.parametrize("name", FORMATS)
def test_every_cell_is_what_numpy_and_colour_science_make_of_its_pixels(name):
    bench = Bench(name, size=(64, 2100), noise=1)
    dark, white, frames = bench.frame(0), bench.frames(1.0), bench.frames(confetti(bench)[1])

    def signal(lit):
        codes = [
            bench.format.unpack(frame) - bench.format.unpack(dark).astype(float) for frame in lit
        ]
        planes = [one * (bench.site == colour) for one in codes for colour in range(3)]
        return np.dstack([plane.reshape(32, 2, 1050, 2).sum(axis=(1, 3)) for plane in planes])

    spectra = known_model().predict((signal(frames) / signal(white)).reshape(-1, 6)).reflectance
    expected = colour.delta_E(lab_of(STANDARD), lab_of(spectra), "CIE 2000").reshape(32, 1050)
    found = Meter(known_model(), [LEFT], name, white, dark).difference_map(frames, STANDARD)
    tolerance = 0.05 if bench.format.bits == 16 else 0.002  # a flat field holds 15 bits
    own, others = (lab_of(some)[..., 1:] @ [1, 1j] for some in (STANDARD, spectra))
    turned = others * abs(own) / own
    steady = (turned.real > 0) | (abs(turned.imag) > 0.05)  # the formula jumps at the opposite hue
    assert np.abs(found - expected).ravel()[steady].max() < tolerance


def test_maps_show_the_true_colours_through_motion_ambient_light_drift_and_exposure():
    bench = Bench("BayerGB16")
    spectra, scene = confetti(bench)
    views = [scene.copy(), np.roll(scene, (-4, 10), axis=(0, 1))]
    for view in views:
        view[TILE.y :, TILE.x :] = 1.0
    gains = np.array([0.9, 0.95, 0.97, 1.03, 1.0, 0.94]) * np.repeat([0.5, 1.1], 3)
    frames = [bench.frames(views[n], gains, [0.025, 0.055])[n] for n in range(2)]
    cycle = bench.frame(0.1), [(0, 0), (10, -4)], [500, 1100], 2000
    field = meter_on(bench, tile=TILE).field(frames, *cycle)
    lab, cube = field.lab(), np.vstack(list(field.reflectance_strips()))
    clear = np.s_[2:38, :59]
    assert np.abs(lab - to_lab(spectra))[clear].max() < 0.15
    assert np.abs(cube - spectra)[clear].max() < 0.002
    for unseen in (np.s_[:2], np.s_[:, 59:]):
        assert np.isnan(lab[unseen]).all()
        assert np.isnan(cube[unseen]).all()
    np.testing.assert_allclose(field.lab(RIGHT), lab[cells(RIGHT)], atol=1e-3)


def test_a_shift_beyond_the_frame_leaves_nothing_to_see():
    bench = Bench()
    for shift in ((500, 0), (0, -500)):
        found = meter_on(bench).difference_map(bench.frames(0.5), STANDARD, None, [(0, 0), shift])
        assert np.isnan(found).all()


def test_a_monochrome_camera_with_a_flat_field_in_blocks_is_mapped(monkeypatch):
    monkeypatch.setattr(flatfield, "MOST_LEVELS", 100_000)
    lights, spectra = tuple("abcdef"), smooth_spectra(200)
    bench = Bench("Mono12p", size=(402, 604), lights=lights)
    meter = Meter.calibrated(model_of(responses_of(spectra), spectra, lights), [LEFT], bench.flat())
    found = meter.difference_map(bench.frames(responses_of(OTHER)), STANDARD, shifts=[(2, 2)] * 6)
    assert meter.photometer.flat.block == 4
    assert np.abs(found[:-1, :-1] - de2000(to_lab(STANDARD), to_lab(OTHER))).max() < 0.3


def test_with_a_curved_model_each_region_of_the_map_agrees_with_its_measurement():
    bench, spectra = Bench(noise=2), smooth_spectra(300)
    model = model_of(responses_of(spectra) ** 0.8, spectra, known_model().channels, "nonlin")
    left, right = responses_of(np.array([STANDARD, OTHER / 2])) ** 0.8
    frames = bench.frames(bench.scene(left, right=(RIGHT, right)))
    meter = Meter.calibrated(model, [LEFT, RIGHT], bench.flat(), illuminant="A")
    lab = meter.field(frames).lab()
    means = [lab[cells(region)].mean(axis=(0, 1)) for region in (LEFT, RIGHT)]
    assert np.array(means) == pytest.approx(meter.measure(frames).lab, abs=0.1)


def test_clipped_and_starved_cells_are_nan_and_their_neighbours_are_not():
    bench = Bench()
    shadow, glare = Region("", 0, 80, 20, 16), Region("", 20, 30, 80, 6)
    white = bench.scene(1.0, shadow=(shadow, 0.01), burnt=(TILE, 2.0))
    frames = bench.frames(bench.scene(responses_of(STANDARD), glare=(glare, [0.2] * 5 + [2])))
    frames[0][2, 2] = 0
    meter = meter_on(bench, white)
    unknown = np.zeros((48, 64), bool)
    unknown[cells(shadow)] = unknown[cells(glare)] = unknown[cells(TILE)] = unknown[1, 1] = True
    found = meter.difference_map(frames, STANDARD)
    assert not meter.measure(frames).valid.any()
    assert np.isnan(found).tolist() == unknown.tolist()
    assert np.nanmax(found) < 0.5


def test_a_cell_that_clips_in_the_ambient_frame_is_nan():
    bench = Bench()
    ambient = bench.frame(0)
    ambient[41, 70] = bench.format.full_scale
    lab = meter_on(bench).field(bench.frames(0.5), ambient).lab()
    assert np.argwhere(np.isnan(lab)).tolist() == [[20, 35, axis] for axis in range(3)]


def at_the_end_of_memory(frame):
    """A copy whose last byte is followed by a page that cannot be read."""
    size = -(-frame.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), 1, 0)
    copy = memory[size - frame.nbytes : size].view(frame.dtype).reshape(frame.shape)
    copy[:] = frame
    return copy


@pytest.mark.parametrize("name", ["BayerRG12", "BayerRG8", "BayerRG12p"])
def test_an_area_of_any_width_is_read_without_touching_memory_beyond_the_frame(name):
    bench = Bench(name)
    frames = [*bench.frames(confetti(bench)[1]), bench.frame(0)]
    *lit, ambient = map(at_the_end_of_memory, frames)
    field = meter_on(bench).field(lit, ambient)
    whole = field.difference(STANDARD)
    for width in range(6, 72, 2):
        corner = Region("", 128 - width, 90, width, 6)
        np.testing.assert_allclose(
            field.difference(STANDARD, corner), whole[cells(corner)], atol=1e-4
        )


def test_a_tall_map_takes_off_a_halo_row_by_row():
    """A dark part lies beside a white one, under a lens that spreads 2% of the light."""
    bench, share = Bench("BayerRG16", size=(1600, 1200)), 0.02
    optics = Optics(scatter=((0, share, 0, 0),) * 3, dome_return=(0,) * 3)
    scene = bench.scene(responses_of(OTHER / 5), white=(Region("", 0, 0, 1200, 600), 1.0))

    def flared(responses):
        frames = []
        for frame in bench.frames(responses):
            signal = frame.reshape(800, 2, 600, 2) - bench.frame(0)[0, 0].astype(np.float32)
            for y, x in np.ndindex(2, 2):
                plane = np.ascontiguousarray(signal[:, y, :, x])
                halo = cv2.GaussianBlur(plane, (0, 0), HALO_WIDTHS[1] * 800, borderType=0)
                signal[:, y, :, x] += share * halo
            frames.append(bench.frame(signal.reshape(bench.size) / bench.format.full_scale))
        return frames

    errors, frames = [], flared(scene)
    for known in None, optics:
        meter = Meter(
            known_model(), [LEFT], bench.format, flared(1.0), bench.frame(0), optics=known
        )
        errors.append(meter.difference_map(frames, OTHER / 5)[300:].max())
    assert errors[0] > 2
    assert errors[1] < 0.15 * errors[0]


def test_a_hidden_tile_leaves_no_map():
    bench = Bench()
    assert np.isnan(meter_on(bench, tile=TILE).difference_map(bench.frames(0.3), STANDARD)).all()


def test_the_cube_comes_in_strips_of_bounded_size():
    bench = Bench(size=(1200, 1600))
    field = meter_on(bench).field(bench.frames(responses_of(STANDARD)))
    next(field.reflectance_strips())
    tracemalloc.start()
    rows = [len(strip) for strip in field.reflectance_strips() if np.isfinite(strip).all()]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(rows) == 600
    assert peak < 600 * 800 * 31 * 4 / 2
    assert field.difference(STANDARD).max() < 0.5


@pytest.mark.parametrize("standard", [[50, 2, -18], 100 * STANDARD, STANDARD * np.nan])
def test_a_standard_must_be_a_spectrum(standard):
    bench = Bench()
    with pytest.raises(InputError, match="31 reflectances"):
        meter_on(bench).difference_map(bench.frames(0.5), standard)
