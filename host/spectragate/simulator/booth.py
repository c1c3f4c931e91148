"""The light booth: from a scene and the LEDs' duties to the codes of a raw frame."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from spectragate.imaging.pixels import PixelFormat
from spectragate.simulator.optics import FINE_NM, Leds, camera_sensitivity, room_light
from spectragate.simulator.scenes import PART_SHARE, TILE, Picture, Scene, centred_region
from spectragate.simulator.settings import SimulatorSettings
from spectragate.spectra.grid import BANDS, WAVELENGTHS_NM, Floats

Singles = NDArray[np.float32]

# All LEDs alike at this total duty fill the strongest channel from a perfect white in this time.
_NOMINAL_DUTY = 4.0
_NOMINAL_FILL_US = 4000.0

_CORNER_FALLOFF = 0.25  # of the lens and the dome together
_LED_TILT = 0.06  # how much brighter an LED lights the edge of the view that it is nearest to
_ROOM_TILT = 0.4  # the room's light comes in from one side
_GAIN_SPREAD = 0.007  # from pixel to pixel
_SENSOR_PIXELS = 1024 * 768  # a smaller frame is binned from at least so many
_TILE_SHARE = 0.1  # of the view's width
_DIRT = 1.25 - 0.5 * np.linspace(0, 1, BANDS)  # dust is brownish: it takes more of the blue

# (FINE_NM, 31): a smooth reflectance through the bands, which stays level beyond them.
_BETWEEN_BANDS = CubicSpline(WAVELENGTHS_NM, np.eye(BANDS))(np.clip(FINE_NM, 400, 700))


class Booth:
    """LEDs, a dome, a white tile in the top left corner of the view, and a sensor.

    `warmer_k`, `led_output`, `tile_dirt` and `ambient` may be changed between frames.
    """

    def __init__(self, settings: SimulatorSettings) -> None:
        self.settings = settings
        self.size = width, height = settings.width, settings.height
        self.pixel_format = PixelFormat.parse(settings.pixel_format)
        self._head = Leds.of(settings)
        self.led_spectra = self._head.data_sheet
        self.leds = self.led_spectra.names

        self.warmer_k = 0.0  # on top of the warm-up
        self.led_output = np.ones(len(self.leds))  # the share of its power left to each; 0 is dead
        self.tile_dirt = 0.0  # the share of the tile's reflectance that dirt takes
        self.ambient = settings.ambient

        side = self._tile_px = 2 * round(_TILE_SHARE * min(width, 2 * height) / 2)
        self.tile = centred_region("tile", side / 2, side / 2, side - 4, side - 4)
        self.part_region = centred_region(
            "part", width / 2, height / 2, PART_SHARE * width / 2, PART_SHARE * height / 2
        )

        colours = self.pixel_format.colours
        camera = camera_sensitivity(settings, colours)
        nominal = _NOMINAL_DUTY * self.led_spectra.power.mean(axis=0)
        self._camera = camera / (camera @ nominal).max() / _NOMINAL_FILL_US
        self._room = room_light() / (self._camera @ room_light()).max() / _NOMINAL_FILL_US
        self._band_weights = lru_cache(maxsize=1)(self._weigh_bands)

        sites = [[colours.index(colour) for colour in row] for row in self.pixel_format.mosaic]
        self._colour_at = np.tile(np.array(sites, np.int32), (height // 2, width // 2))
        self._binned = math.ceil(math.sqrt(_SENSOR_PIXELS / (width * height))) ** 2
        self._random = np.random.default_rng(settings.seed)
        self._x = np.linspace(-1, 1, width, dtype=np.float32)[None]
        self._y = np.linspace(-1, 1, height, dtype=np.float32)[:, None]
        falloff = 1 - _CORNER_FALLOFF * (self._x**2 + self._y**2) / 2
        self._gain = falloff * (1 + _GAIN_SPREAD * self._noise())
        self._shading = self._place_sources()

    def temperature_c(self, time_us: float) -> float:
        """How warm the LEDs are, this long after they were switched on."""
        settled = 1 - math.exp(-time_us / 1e6 / self.settings.warm_up_s)
        return self.settings.temperature_c + self.settings.warm_up_k * settled + self.warmer_k

    def render(
        self, scene: Scene, duties: Sequence[float] | Floats, exposure_us: float, time_us: float = 0
    ) -> NDArray[np.uint16]:
        """The codes, (height, width), of an exposure that starts at `time_us`.

        `duties` go by PWM channel; the channels after the last LED light nothing.
        """
        picture = scene.paint(self.size, time_us + exposure_us / 2)
        drive = np.append(np.asarray(duties)[: len(self.leds)] * self.led_output, self.ambient)
        weights = self._band_weights(round(self.temperature_c(time_us), 2))
        light = np.tensordot(self._shading * drive * exposure_us, weights, 1)
        return self._digitise(self._signal(picture, light))

    def _place_sources(self) -> Floats:
        """Each source's level, and its slope along x and y, as (3, sources). The room is last."""
        golden_angle = math.pi * (3 - math.sqrt(5))  # spreads like colours round the ring
        angles = golden_angle * np.arange(len(self.leds)) + self._random.uniform(0, math.tau)
        leds = [np.ones_like(angles), _LED_TILT * np.cos(angles), _LED_TILT * np.sin(angles)]
        return np.column_stack([leds, [1, _ROOM_TILT, 0]])

    def _weigh_bands(self, temperature_c: float) -> Floats:
        """Share of full scale per microsecond and unit reflectance, as (sources, colours, 31)."""
        sources = np.vstack([self._head.at(temperature_c), self._room])
        return np.asarray((sources[:, None] * self._camera) @ _BETWEEN_BANDS)

    def _signal(self, picture: Picture, light: Floats) -> Singles:
        """Each pixel's share of full scale. `light` is level and slopes, as (3, colours, 31)."""
        reflectance = np.vstack([picture.reflectance, TILE * (1 - self.tile_dirt * _DIRT)])
        tables = (reflectance @ light.transpose(0, 2, 1)).astype(np.float32)
        tile = np.s_[: self._tile_px, : self._tile_px]
        surfaces = picture.surfaces.astype(np.intp)
        surfaces[tile] = len(reflectance) - 1
        entries = surfaces * light.shape[1] + self._colour_at
        level, along_x, along_y = (table.take(entries) for table in tables)
        signal: Singles = (level + along_x * self._x + along_y * self._y) * self._gain
        if picture.brightness is not None:
            on_tile = signal[tile].copy()
            signal *= picture.brightness
            signal[tile] = on_tile
        return signal

    def _digitise(self, signal: Singles) -> NDArray[np.uint16]:
        settings, top = self.settings, self.pixel_format.full_scale
        # Shot noise is taken as Gaussian, which it is wherever it outweighs the read noise.
        variance = np.maximum(signal, 0) * settings.full_well_e + settings.read_noise_e**2
        noisy = signal + np.sqrt(variance / self._binned) / settings.full_well_e * self._noise()
        codes: Singles = np.clip(np.rint((noisy + settings.black_level) * top), 0, top)
        return codes.astype(np.uint16)

    def _noise(self) -> Singles:
        return self._random.standard_normal(self.size[::-1], np.float32)
