"""`Meter` against what a capable user would write: 4096 x 3000, two lights, synthetic frames.

Both sides correct the sensor's curve, the lens's flare and the dome's return, unless a row says no.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle

import colour
import cv2
import numba
import numpy as np
from harvesters.util.pfnc import Dictionary
from threadpoolctl import threadpool_limits

from spectragate.colorimetry.lab import tristimulus_weights
from spectragate.contract.regions import Region
from spectragate.imaging.meter import Meter
from spectragate.imaging.pixels import PixelFormat
from spectragate.inspection.geometry import Defects, Grid, Locate
from spectragate.inspection.inspector import Inspector
from spectragate.inspection.job import Job
from spectragate.inspection.judge import Judge
from spectragate.spectra.grid import WAVELENGTHS_NM
from spectragate.spectra.optics import HALO_WIDTHS, Optics
from tests.benchmarks.harness import Row, error_row, side_by_side, speed_row
from tests.imaging.support import Bench, area, known_model, responses_of, smooth_spectra

SIZE = 3000, 4096
REGIONS = [
    Region(f"{row}/{column}", 80 + 288 * column, 90 + 290 * row, 160, 160)
    for row in range(10)
    for column in range(14)
]
WEIGHTS = tristimulus_weights() / 100
WHITE_XY = colour.XYZ_to_xy(WEIGHTS.sum(axis=0))
POOL = ThreadPoolExecutor(2)  # the peers get both cores
RETURNED, SCATTER = 0.15, (0.002, 0.002, 0.001, 0.005)
OPTICS = Optics(bend=(0.02, 0, 0, 0), scatter=(SCATTER,) * 3, dome_return=(RETURNED,) * 3)
CURVE = np.arange(4096, dtype=np.float32) * (1 + 0.02 * np.arange(4096, dtype=np.float32) / 4095)
CELL_PX = 84
CENTRES = np.array([[(r.x + 80, r.y + 80) for r in REGIONS]], np.float32) / CELL_PX


def fresh(frames, copies=8):
    """Each call gets frames that have long left the processor's caches."""
    ring = cycle([[frame.copy() for frame in frames] for _ in range(copies)])
    return lambda: (next(ring),)


def straightened(codes):
    return codes * (1 + OPTICS.bend[0] / 4095 * codes)


def opencv_means(frame):
    image = cv2.cvtColor(frame, cv2.COLOR_BayerRGGB2RGB)
    return straightened(np.array([cv2.mean(image[area(region)])[:3] for region in REGIONS]))


def column_sums(patches, dtype):
    """Summing down the columns first is several times faster than four strided means."""
    columns = np.array([patch.reshape(80, 2, 160).sum(axis=0, dtype=dtype) for patch in patches])
    sites = columns.reshape(-1, 2, 80, 2).sum(axis=2).reshape(-1, 4) / 80**2
    return np.column_stack([sites[:, 0], (sites[:, 1] + sites[:, 2]) / 2, sites[:, 3]])


def numpy_means(frame):
    return column_sums((CURVE.take(frame[area(region)]) for region in REGIONS), np.float32)


def hasty_means(frame):
    """The curve is applied to each mean, which is wrong for a patterned region."""
    return straightened(column_sums((frame[area(region)] for region in REGIONS), np.uint32))


def coarse_view(frame):
    """One cell of the mosaic in every `CELL_PX` pixels each way, as (rows, columns, colours)."""
    red, green, blue = (frame[y::CELL_PX, x::CELL_PX] for y, x in ((0, 0), (0, 1), (1, 1)))
    return CURVE.take(np.dstack([red, green, blue]))


def flare_of(view):
    halos = (
        share * cv2.GaussianBlur(view, (0, 0), width * SIZE[1] / CELL_PX, borderType=0)
        for share, width in zip(SCATTER, HALO_WIDTHS, strict=False)
    )
    return sum(halos) + np.float32(SCATTER[-1]) * view.mean(axis=(0, 1))


def dome_light(view, white_view):
    return 1 - RETURNED + RETURNED * view / white_view


def region_peer(means, model, white, dark, unpack=lambda frame: frame):
    """Frames to Lab, with a plain and a threaded loop over the lights: the faster one counts."""
    black, black_view = means(unpack(dark)), coarse_view(unpack(dark))

    def signals(frame):
        view = coarse_view(frame := unpack(frame)) - black_view
        flare = flare_of(view)
        on_regions = cv2.remap(flare, CENTRES, None, cv2.INTER_LINEAR, borderMode=1)[0]
        return np.vstack([means(frame) - black - on_regions, (view - flare).mean(axis=(0, 1))])

    plate = np.hstack([signals(frame) for frame in white])

    def with_loop(loop):
        def peer(frames):
            found = np.hstack(list(loop(signals, frames)))
            responses = found[:-1] / plate[:-1] / dome_light(found[-1], plate[-1])
            return colour.XYZ_to_Lab(model.predict(responses).reflectance @ WEIGHTS, WHITE_XY)

        return peer

    return [with_loop(map), with_loop(POOL.map)]


def unpacked(frame):
    return Dictionary.get_proxy("BayerRG12p").expand(frame.ravel()).reshape(SIZE)


@numba.njit(nogil=True)
def only_read(frame, corners):
    total = np.uint16(0)
    for x, y in corners:
        for row in range(y, y + 160):
            pixels = frame[row, x : x + 160]
            for column in range(160):
                total = np.uint16(total | pixels[column])
    return total


def region_race(case, peers, meter, frames, target):
    assert np.abs(peers[0](frames) - meter.measure(frames).lab).max() < 0.2
    *theirs, ours = side_by_side([*peers, meter.measure], 25, fresh(frames))
    return speed_row(case, min(theirs), ours, target)


def region_rows(white, dark, frames):
    model = known_model()
    meter = Meter(model, REGIONS, "BayerRG12", white, dark, optics=OPTICS)
    for case, means, target in (
        ("140 regions to Lab, against OpenCV's demosaic", opencv_means, 15),
        ("140 regions to Lab, against NumPy sums on the mosaic", numpy_means, 5),
        ("  where NumPy straightens only each region's mean", hasty_means, 5),
    ):
        yield region_race(case, region_peer(means, model, white, dark), meter, frames, target)

    corners = np.array([(region.x, region.y) for region in REGIONS])
    readers = [
        lambda frames, loop=loop: list(loop(only_read, frames, [corners] * 2))
        for loop in (map, POOL.map)
    ]
    plain = Meter(model, REGIONS, "BayerRG12", white, dark)
    *reading, ours = side_by_side([*readers, plain.measure], 100, fresh(frames))
    case = "140 regions uncorrected, against only reading their pixels (ms)"
    yield error_row(case, 1e3 * min(reading), 1e3 * ours, 2)

    moves = ([(0, 0), (2 * (n % 40), 2 * (n // 40))] for n in count(1))
    contestants = [meter.measure, lambda frames: meter.measure(frames, shifts=next(moves))]
    still, moved = side_by_side(contestants, 100, fresh(frames))
    times = (f"{1e3 * seconds:.3g} ms" for seconds in (still, moved))
    yield Row(
        "140 regions at a shift not seen before, against none", *times, f"{moved / still:.1f}x"
    )

    pack = PixelFormat.parse("BayerRG12p").pack
    white, dark, frames = list(map(pack, white)), pack(dark), list(map(pack, frames))
    meter = Meter(model, REGIONS, "BayerRG12p", white, dark, optics=OPTICS)
    peers = region_peer(hasty_means, model, white, dark, unpacked)
    yield region_race(
        "140 regions from packed frames, against harvesters", peers, meter, frames, 10
    )


def map_rows(case, white, dark, frames, standard):
    """The peer folds the model into one matrix and works in strips, one on each core."""
    model = known_model()
    affine = model.predict(np.vstack([np.eye(6), np.zeros(6)])).reflectance @ WEIGHTS
    matrix, offset = (affine[:6] - affine[6]).astype(np.float32), affine[6]
    standard_lab = colour.XYZ_to_Lab(standard @ WEIGHTS, WHITE_XY)

    def by_cell(some):
        planes = []
        for frame in some:
            green = (frame[0::2, 1::2].astype(np.float32) + frame[1::2, 0::2]) / 2
            planes += [frame[0::2, 0::2], green, frame[1::2, 1::2]]
        return straightened(np.dstack(planes))

    def flare_and_view(frames):
        views = [coarse_view(frame) - black_view for frame in frames]
        flare = np.dstack([flare_of(view) for view in views])
        return flare, (np.dstack(views) - flare).mean(axis=(0, 1))

    def enlarged(flare, top, rows):
        near = np.arange(top, top + rows) * 2 // CELL_PX
        wide = cv2.resize(flare[near[0] : near[-1] + 1], (SIZE[1] // 2, near[-1] + 1 - near[0]))
        return wide[near - near[0]]

    black, black_view = by_cell([dark, dark]), coarse_view(dark)
    white_flare, white_view = flare_and_view(white)
    gain = 1 / (by_cell(white) - black - enlarged(white_flare, 0, SIZE[0] // 2))

    def strip(frames, flare, undimmed, top, rows=50):
        cells = np.s_[top : top + rows]
        signal = by_cell([frame[2 * top : 2 * (top + rows)] for frame in frames]) - black[cells]
        signal -= enlarged(flare, top, rows)
        lab = colour.XYZ_to_Lab((signal * gain[cells]) @ undimmed + offset, WHITE_XY)
        return colour.difference.delta_E_CIE2000(standard_lab, lab)

    def peer(frames):
        flare, view = flare_and_view(frames)
        work = partial(strip, frames, flare, matrix / dome_light(view, white_view)[:, None])
        return np.vstack(list(POOL.map(work, range(0, SIZE[0] // 2, 50))))

    meter = Meter(model, REGIONS, "BayerRG12", white, dark, optics=OPTICS)
    ours = partial(meter.difference_map, standard=standard)
    times = side_by_side([peer, ours], 7, fresh(frames, 3))
    yield speed_row(case, *times, 40)
    worst = np.abs(peer(frames) - ours(frames)).max()
    case = "  its largest departure from theirs, which leaves the dome's tint"
    yield Row(case, "", f"{worst:.2g}", "", "<= 0.2", worst <= 0.2)


def job_rows(bench, part):
    """A part that takes 60% of each side of the frame, with an ambient frame."""
    face, outline = (
        Region("", 830, 610, 2460, 1800),
        ((820, 600), (3280, 600), (3280, 2400), (820, 2400)),
    )
    frames = [bench.frame(0), *bench.frames(bench.scene(0.04, part=(face, responses_of(part))))]
    grid, flat = (
        Grid(860, 640, 2380, 1720, rows=10, columns=14, fill=0.9),
        bench.flat(optics=OPTICS),
    )
    jobs = {
        "a job of 140 regions": Job(grid=grid),
        "  that locates its part": Job(grid=grid, locate=Locate(outline)),
        "  and searches all of it": Job(grid=grid, locate=Locate(outline), defects=Defects()),
    }
    for case, job in jobs.items():
        inspector = Inspector(Judge(known_model(), job, job.regions_in(0, 0)), flat, None)

        def examine(frames, inspector=inspector):
            lit = flat.frame_set(frames[1:], frames[0], None, (1000, 1000), 1000)
            assert inspector.inspect(lit, None).judgement.verdict == "measured"

        with threadpool_limits(1):  # as in the daemon
            (seconds,) = side_by_side([examine], 15, fresh(frames, 3))
        yield Row(case, "", f"{1e3 * seconds:.3g} ms")


def rows():
    bench = Bench(size=SIZE, noise=8)
    white, dark = bench.frames(1.0), bench.frame(0)
    part, standard = smooth_spectra(2, seed=3)
    frames = bench.frames(responses_of(part))
    yield from region_rows(white, dark, frames)
    case = "CIEDE2000 map of 3.1 M cells, against NumPy and colour-science"
    yield from map_rows(case, white, dark, frames, standard)
    navy = 0.005 + 0.03 * np.exp(-(((WAVELENGTHS_NM - 450) / 50) ** 2))
    case = "The same for a navy, which takes every branch of the formulas"
    yield from map_rows(case, white, dark, bench.frames(responses_of(navy)), 1.1 * navy)
    yield from job_rows(bench, part)
