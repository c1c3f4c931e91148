"""Raw frames to spectra and colours."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spectragate.colorimetry.lab import relative_to_lab, relative_weights, to_lab
from spectragate.contract.messages import HIGHEST_MM
from spectragate.contract.regions import Region
from spectragate.errors import InputError, some
from spectragate.imaging.dome import DomeTint
from spectragate.imaging.field import Field
from spectragate.imaging.flags import TILE_FLAGS, Fault, fault_names
from spectragate.imaging.flatfield import FlatField, WhiteAccumulator
from spectragate.imaging.frames import FrameSet
from spectragate.imaging.photometer import Photometer, Readout
from spectragate.imaging.pixels import PixelFormat, Pixels
from spectragate.models.model import Model, Prediction
from spectragate.spectra.grid import BANDS, Floats, Ints, Mask, Singles
from spectragate.spectra.lights import split_channel
from spectragate.spectra.optics import Optics

_LEAST_RETURN = 0.005  # a dome that returns less tints nothing
_TINT = 2.0  # in CIELAB chroma: what the loss of a channel may do to a grey


@dataclass(frozen=True, eq=False)
class Reading:
    """What a meter measured, with a row for each region.

    An invalid region holds NaN, and its flags say why.
    """

    reflectance: Floats  # (regions, 31)
    uncertainty: Floats
    lab: Floats  # (regions, 3)
    flags: tuple[tuple[str, ...], ...]
    valid: Mask
    readout: Readout

    def voided(self, codes: tuple[str, ...]) -> Self:
        """This reading with no values.

        The raw responses go too, so that a later model can make no colour of them.
        """
        readout, valid = self.readout, np.zeros_like(self.valid)
        flags = tuple((*codes, *own) for own in readout.flags)
        readout = replace(readout, responses=readout.responses * np.nan, flags=flags, valid=valid)
        values = self.reflectance * np.nan, self.uncertainty * np.nan, self.lab * np.nan
        return type(self)(*values, flags, valid, readout)


class Meter:
    """Measures regions of raw frames with a model. Any thread may call it.

    `white` holds a frame of the white plate for each of `lights`, and `dark` one with no light.
    `tile` is a white tile that stays in view. `highlights` is the share of a region that may be
    left out as glints. `illuminant` and `observer` are those of Lab values and maps.
    `optics` are by default those of the booth that the model was trained in, unless a flat field
    brings its own. `witnesses` are read beside the tile.
    """

    def __init__(
        self,
        model: Model,
        regions: Sequence[Region],
        pixel_format: PixelFormat | str,
        white: Sequence[Pixels] | FlatField,
        dark: Pixels | None = None,
        tile: Region | None = None,
        material: str | None = None,
        *,
        highlights: float = 0.0,
        illuminant: str = "D65",
        observer: int = 10,
        optics: Optics | None = None,
        witnesses: Sequence[Region] = (),
    ) -> None:
        self.model, self.material, self.lights = model, material, lights_of(model)
        self._weights = relative_weights(illuminant, observer)
        if material is not None:
            model.correction(material)
        if isinstance(white, FlatField):
            own_format = pixel_format in (white.pixel_format, white.pixel_format.name)
            if dark is not None or optics is not None or not own_format:
                raise InputError("a flat field brings its own dark, optics and pixel format")
            if white.optics is None and model.setup.optics:
                white = white.corrected_for(model.setup.optics)
        else:
            plate = WhiteAccumulator(
                pixel_format, self.lights, optics or model.setup.optics or None
            )
            plate.add(white)
            if dark is not None:
                plate.add_dark(dark)
            white = plate.finish()
        self.photometer = Photometer(
            white.select(self.lights), regions, tile, highlights, witnesses
        )
        channels = self.photometer.channels
        if absent := [channel for channel in model.channels if channel not in channels]:
            raise InputError(
                f"the model needs the channels {some(absent)}, which {white.pixel_format.name} "
                f"frames do not have; they give {some(channels)}"
            )
        self.columns = np.array([channels.index(channel) for channel in model.channels])
        self._blind, self._tint = self._lacks_a_channel(), None
        if white.optics and (returned := float(np.mean(white.optics.dome_return))) > _LEAST_RETURN:
            slopes = np.zeros((len(channels), BANDS))
            slopes[self.columns] = model.slopes()
            self._tint = DomeTint(slopes, returned)

    @classmethod
    def calibrated(
        cls,
        model: Model,
        regions: Sequence[Region],
        flat: FlatField,
        tile: Region | None = None,
        material: str | None = None,
        *,
        highlights: float = 0.0,
        illuminant: str = "D65",
        observer: int = 10,
        witnesses: Sequence[Region] = (),
    ) -> Self:
        """A meter on a ready flat field."""
        return cls(
            model,
            regions,
            flat.pixel_format,
            flat,
            tile=tile,
            material=material,
            highlights=highlights,
            illuminant=illuminant,
            observer=observer,
            witnesses=witnesses,
        )

    def moved_to(self, boxes: Ints) -> Self:
        """A copy with its regions elsewhere; see `Photometer.moved_to`."""
        moved = copy.copy(self)
        moved.photometer = self.photometer.moved_to(boxes)
        return moved

    def measure(
        self,
        frames: Sequence[Pixels],
        ambient: Pixels | None = None,
        shifts: ArrayLike | None = None,
        exposures_us: ArrayLike | None = None,
        ambient_us: float | None = None,
        ambient_shift: ArrayLike | None = None,
        height_mm: float = 0.0,
    ) -> Reading:
        """Measure one frame for each of `lights`, in that order; see `FlatField.frame_set`.

        `height_mm` is that of the part's surface over the plate's.
        """
        cycle = self.photometer.flat.frame_set(
            frames, ambient, shifts, exposures_us, ambient_us, ambient_shift
        )
        return self.measure_cycle(cycle, height_mm)

    def measure_cycle(self, cycle: FrameSet, height_mm: float = 0.0) -> Reading:
        readout = self._read(cycle, height_mm)
        if self._blind:
            readout = _starved(readout)
        valid = readout.valid
        responses = readout.responses.take(self.columns, axis=1)
        if valid.all():
            found = self.model.predict(responses, self.material)
        else:
            found = _among(self.model.predict(responses[valid], self.material), readout)
        lab = self.lab_of(found.reflectance)
        return Reading(found.reflectance, found.uncertainty, lab, found.flags, valid, readout)

    def field(
        self,
        frames: Sequence[Pixels],
        ambient: Pixels | None = None,
        shifts: ArrayLike | None = None,
        exposures_us: ArrayLike | None = None,
        ambient_us: float | None = None,
        ambient_shift: ArrayLike | None = None,
        height_mm: float = 0.0,
    ) -> Field:
        """The whole field of the frames that `measure` takes, for maps and defects."""
        cycle = self.photometer.flat.frame_set(
            frames, ambient, shifts, exposures_us, ambient_us, ambient_shift
        )
        return self.field_of(cycle, self._read(cycle, height_mm))

    def field_of(
        self, cycle: FrameSet, readout: Readout, then: Callable[[Floats], Floats] = np.asarray
    ) -> Field:
        """As `field`, for a cycle whose regions have been read already.

        `then` is a further correction of the spectra, as for the part's temperature.
        """
        if self._blind or not TILE_FLAGS.isdisjoint(readout.flags[0]):
            readout = replace(readout, light=readout.light * np.nan)  # and so is every cell

        def reflectance(responses: Floats) -> Floats:
            return then(self.model.reflectance_of(responses[:, self.columns], self.material))

        return Field(self.photometer, cycle, readout, reflectance, self._weights)

    def difference_map(
        self,
        frames: Sequence[Pixels],
        standard: ArrayLike,
        ambient: Pixels | None = None,
        shifts: ArrayLike | None = None,
        exposures_us: ArrayLike | None = None,
        ambient_us: float | None = None,
        ambient_shift: ArrayLike | None = None,
        height_mm: float = 0.0,
    ) -> Singles:
        """CIEDE2000 of each 2 x 2 cell from a reflectance spectrum; NaN where it is not known."""
        return self.field(
            frames, ambient, shifts, exposures_us, ambient_us, ambient_shift, height_mm
        ).difference(standard)

    def lab_of(self, reflectance: Floats) -> Floats:
        return relative_to_lab(reflectance @ self._weights)

    @cached_property
    def light_per_mm(self) -> float | None:
        """The share of light that a part gains by a millimetre's height, if that was measured."""
        optics = self.photometer.flat.optics
        return optics.mean_per_mm if optics else None

    def _read(self, cycle: FrameSet, height_mm: float) -> Readout:
        """The photometer's readout, less the dome's tint and what the part's height has added."""
        readout, optics = self.photometer.read_cycle(cycle), self.photometer.flat.optics
        if height_mm and not (self.light_per_mm and abs(height_mm) <= HIGHEST_MM):
            raise InputError(
                f"`height_mm` needs a characterized booth, and lies within {HIGHEST_MM} either way"
            )
        if optics is None or not (self._tint or height_mm):
            return readout
        mixing = self._tint.undoing(readout.view) if self._tint else np.eye(len(readout.view))
        if height_mm:
            mixing /= optics.height_gains(self.photometer.channels, height_mm)
        return replace(readout, responses=readout.responses @ mixing, mixing=mixing)

    def _lacks_a_channel(self) -> bool:
        """Whether a channel is dead here that was alive for the model: greys would be tinted."""
        plate = self.photometer.white_response[self.columns]
        if plate.min() == 1:
            return False
        greys = self.model.predict(0.5 * np.array([plate, np.ones_like(plate)])).reflectance
        here, alive = np.hypot(*to_lab(greys)[:, 1:].T)
        return bool(here > alive + _TINT)


def lights_of(model: Model) -> tuple[str, ...]:
    """The model's lights, in the order in which a meter takes their frames."""
    if model.setup.lights is not None:
        return model.setup.lights.names
    return tuple(dict.fromkeys(split_channel(channel)[0] for channel in model.channels))


def _among(found: Prediction, readout: Readout) -> Prediction:
    """The valid regions' prediction among all the regions, with NaN and the faults for the rest."""
    valid, flags = readout.valid, list(readout.flags)
    reflectance, uncertainty = np.full((len(valid), BANDS), np.nan), np.full(len(valid), np.nan)
    reflectance[valid], uncertainty[valid] = found.reflectance, found.uncertainty
    for region, doubts in zip(valid.nonzero()[0].tolist(), found.flags, strict=True):
        flags[region] = doubts
    return Prediction(reflectance, uncertainty, tuple(flags))


def _starved(readout: Readout) -> Readout:
    return replace(
        readout,
        responses=np.full_like(readout.responses, np.nan),
        flags=tuple(flags or fault_names(Fault.STARVED) for flags in readout.flags),
        valid=np.zeros_like(readout.valid),
    )
