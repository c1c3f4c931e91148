"""The error budget: both 90% bounds, `uncertainty` and `dE_uncertainty`, term by term.

Most errors have a known shape: height scales a spectrum, and stray light lifts it. Each is taken
as so much of a step in reflectance. On a colour difference, a step counts as far as it points
along that difference. Terms add in quadrature. docs/methods/budget.md explains each constant.
"""

import math
from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np

from spectragate.calibration.reference_state import Drift
from spectragate.colorimetry.illuminants import checked_as, cie_name
from spectragate.colorimetry.lab import relative_to_lab, relative_weights
from spectragate.contract.messages import LAB_C, UNTOLD
from spectragate.imaging.kernels.formula import CompiledFormula
from spectragate.imaging.stray_light import STRAY_LEFT
from spectragate.inspection.job import Job
from spectragate.inspection.observation import Circumstances
from spectragate.inspection.standards import Standard
from spectragate.inspection.thermochromism import Thermochromism
from spectragate.models.model import Model
from spectragate.spectra.grid import BANDS, SLOPE_PER_NM, Floats


class Term(IntEnum):
    NOISE = 0
    MODEL = 1
    DRIFT = 2
    ROOM_LIGHT = 3
    REFERENCES = 4
    BOOTH = 5
    HEIGHT = 6
    TEMPERATURE = 7
    SURFACE = 8
    LAB_INSTRUMENT = 9


# The steps: a spectrum times 1, times a slope, plus 1, a kelvin warmer, with what correcting
# that may miss, with light trapped in its surface, a nanometre along, and then one for each
# channel's response.
SCALE, _TINT, _LIFT, WARMTH, _MISS, _TRAP, _SHIFT, _CHANNELS = range(8)
_DE2000 = CompiledFormula("de2000")
_NUDGE = 1e-3  # of a step: small enough for the formulas to be linear
_RAMP = np.linspace(1, -1, BANDS)
_NINETY = 1.645  # standard deviations
_DIRECTIONS = 0.1 * np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])

# The share of the model's error that a taught standard leaves, by the distance between the two
# spectra in units of L*.
_RECIPE_SHARE, _RECIPE_DISTANCE = 0.25, 0.6  # another recipe differs in ways no channel sees
# Real recipes differ more under other light than a chart shows. The F lamps have enough already.
_OTHER_LIGHT = 2.0
_UNRELATED_DISTANCE = 25.0  # this far apart, the two errors no longer cancel
_DRIFT_AT_REST, _LEAST_PER_NM = 0.02, 0.07  # in CIEDE2000
_PER_SWING, _PER_SPLIT = 0.35, 0.65  # of the room's light, in CIEDE2000 for each unit of L* + 16
_ALONG = 0.8  # of a bound on an error in any direction, for its share along a difference
_DIRT_TINT = 0.4  # dust takes more of the blue

# Of a booth that is characterized, and of one that is not: a lift, a scale, and a share of a dE.
_BOOTH = {True: (0.0, 0.001, 0.01), False: (0.003, 0.006, 0.05)}
UNKNOWN_PER_MM = 0.01
_HEIGHT_READING_MM, _HEIGHT_LEFT = 0.2, 0.1
_TEMPERATURE_READING_K, _UNKNOWN_WARMTH = 1.0, 1.5
_PER_KELVIN = 0.004  # in CIEDE2000: the change that is no edge's move
_SURFACE_MARGIN = 1.35  # for the light that it traps, which narrows differences too
_LEAST_BODY = 0.4  # of what is seen
_SURFACES = {"like-chart": (0.0, 0.0), "unknown": (0.009, 0.03), "gloss": (0.03, 0.1)}  # lift, trap


class BudgetTerms(NamedTuple):
    colour: Floats  # (regions, terms): of `uncertainty`, in CIEDE2000 under D65
    difference: Floats | None = None  # (illuminants, regions, terms): in the job's formula


def total(terms: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(terms, terms)))


class _Traits(NamedTuple):
    """What the terms need to know of each region's colour and reading."""

    lightness: Floats  # L* + 16, which a change of scale moves in proportion
    per_nm: Floats  # the CIEDE2000 of a shift of its spectrum
    noise: Floats | float  # (regions, channels)


class _Sizes(NamedTuple):
    """How large each term is."""

    steps: Floats  # (regions, terms, steps)
    plain: Floats  # (regions, terms): of no known shape, in CIEDE2000


class Budget:
    """The error budget of one job. What depends only on its standard is worked out once."""

    def __init__(
        self, model: Model, job: Job, standard: Standard | None, thermochromism: Thermochromism
    ) -> None:
        self._job, self._standard, self._thermochromism = job, standard, thermochromism
        self._slopes, self._formula = model.slopes(job.material), CompiledFormula.of(job.difference)
        self._weights = np.array([relative_weights(i, job.observer) for i in job.illuminants])
        self._surface = _SURFACES["like-chart" if job.material else job.surface]
        self._from_lab = bool(job.standards) and (standard is None or standard.other_head is None)
        if standard is None:
            return
        spectra = self._nudged(standard.reflectance)
        lab = self._standard_lab = relative_to_lab(spectra @ self._weights[:, None])
        own = lab[:, :, :1]
        harder = np.array([_harder_under(model, name) for name in job.illuminants])[:, None]
        # An error of no known shape may lie in the direction that this formula weighs most.
        stretch = self._formula(own, own + _DIRECTIONS) / _DE2000(own, own + _DIRECTIONS)
        self._stretch = (stretch.max(axis=2) * harder)[..., None]
        ways = (self._formula(own, own + way * (lab[:, :, 1:] - own)) for way in (1, -1))
        self._step_sizes = np.maximum(*ways) / _NUDGE
        usual = [name == "D65" or cie_name(name)[0] == "F" for name in job.illuminants]
        self._recipe_factors = np.where(usual, 1, _OTHER_LIGHT)[:, None]
        self._lightness = _lightness(standard.reflectance)
        self._body_lab = self._beneath_surface(standard.reflectance)

    def of(
        self, reflectance: Floats, uncertainty: Floats, noise: Floats | float, seen: Circumstances
    ) -> BudgetTerms:
        """The terms for spectra with the model's `uncertainty`, whose responses had this noise."""
        spectra = self._nudged(reflectance)
        lab = relative_to_lab(spectra @ relative_weights())
        step_sizes = _DE2000(lab[:, :1], lab[:, 1:]) / _NUDGE
        traits = _Traits(np.abs(lab[:, 0, 0] + 16), step_sizes[:, _SHIFT] + _LEAST_PER_NM, noise)
        sizes = self._against_lab(traits, uncertainty, seen)
        colour = np.sqrt(_squares(sizes.steps, step_sizes) + sizes.plain**2)
        if self._standard is None:
            return BudgetTerms(colour)
        if self._standard.statistics is not None:
            sizes = self._against_taught(reflectance, traits, uncertainty, seen)
        elif self._standard.other_head is not None:
            # Both heads see the same surface. Their other errors are not counted on to cancel, so
            # the bound holds whichever model and transfer either has.
            sizes.steps[:, Term.SURFACE] = 0
            sizes.plain[:, Term.LAB_INSTRUMENT] = self._standard.other_head
        return BudgetTerms(colour, self._on_difference(spectra, sizes, seen))

    def steps_in_lab(self) -> Floats:
        """What each step does to the standard under the first illuminant, (regions, steps, 3)."""
        return np.asarray((self._standard_lab[0, :, 1:] - self._standard_lab[0, :, :1]) / _NUDGE)

    def _nudged(self, reflectance: Floats) -> Floats:
        """The spectra, and then each with a little of one step, as (regions, 1 + steps, 31)."""
        steps = np.empty((len(reflectance), 1 + _CHANNELS + len(self._slopes), BANDS))
        steps[:, 0], steps[:, 1 + _LIFT], steps[:, 1 + _CHANNELS :] = 0, 1, self._slopes
        steps[:, 1 + SCALE], steps[:, 1 + _TINT] = reflectance, reflectance * _RAMP
        steps[:, 1 + WARMTH] = self._thermochromism.per_kelvin(reflectance)
        steps[:, 1 + _MISS] = self._thermochromism.doubt(reflectance)
        steps[:, 1 + _SHIFT] = reflectance @ SLOPE_PER_NM
        steps[:, 1 + _TRAP] = reflectance * (1 - reflectance)
        return reflectance[:, None] + _NUDGE * steps

    def _beneath_surface(self, reflectance: Floats) -> Floats:
        """Lab under each illuminant, were the surface to mirror as much as it may."""
        body = np.maximum(reflectance - self._surface[0], _LEAST_BODY * reflectance)
        return relative_to_lab(body @ self._weights)

    def _on_difference(self, spectra: Floats, sizes: _Sizes, seen: Circumstances) -> Floats:
        assert self._standard is not None
        lab, standard = relative_to_lab(spectra @ self._weights[:, None]), self._standard_lab
        found = self._formula(standard[:, :, :1], lab)
        difference = found[..., :1]
        squares = _squares(sizes.steps, self._step_sizes)
        if self._formula.name != "box":  # a box has corners, where any direction may count
            along = np.sqrt(_squares(sizes.steps, (found[..., 1:] - difference) / _NUDGE))
            across = np.sqrt(difference**2 + squares) - difference
            squares = np.minimum(squares, (along + across) ** 2)
        squares += (_ALONG * self._stretch * sizes.plain) ** 2
        # What part and standard share cancels, but for its effect on the scale between them.
        if self._surface[0] and not self._from_lab:
            beneath = self._formula(self._body_lab, self._beneath_surface(spectra[:, 0]))
            squares[..., Term.SURFACE] += (_SURFACE_MARGIN * (beneath - difference[..., 0])) ** 2
        if (statistics := self._standard.statistics) is not None:
            squares[..., Term.MODEL] *= self._recipe_factors**2
            squares[..., Term.BOOTH] += (_BOOTH[seen.characterized][2] * difference[..., 0]) ** 2
            # Where a pattern happens to lie moves every reading, as it moved those taught from.
            patterned = self._standard.texture.max(axis=1) > self._job.texture
            sampling = (_NINETY * statistics.scatter) ** 2 * (
                1 / len(statistics.colours) + patterned
            )
            noise = np.vecdot(self._step_sizes[..., _CHANNELS:] ** 2, statistics.noise**2)
            squares[..., Term.NOISE] += np.maximum(_NINETY**2 * noise, sampling)
        return np.asarray(np.sqrt(squares))

    def _against_lab(self, traits: _Traits, uncertainty: Floats, seen: Circumstances) -> _Sizes:
        steps, plain = self._either_way(traits, seen, seen.since_first)
        plain[:, Term.MODEL] = uncertainty
        lift, steps[:, Term.BOOTH, SCALE], _ = _BOOTH[seen.characterized]
        steps[:, Term.BOOTH, _LIFT] = lift + seen.black + STRAY_LEFT * np.abs(seen.stray)
        steps[:, Term.SURFACE, [_LIFT, _TRAP]] = self._surface
        plain[:, Term.LAB_INSTRUMENT] = self._job.lab_agreement * self._from_lab
        usual = self._standard.state if self._standard else UNTOLD
        self._add_state(
            steps,
            plain,
            seen,
            _Offset.to_lab(seen.state.height_mm, usual.height_mm, 0.0),
            _Offset.to_lab(seen.state.temperature_c, usual.temperature_c, LAB_C),
        )
        return _Sizes(steps, plain)

    def _against_taught(
        self, reflectance: Floats, traits: _Traits, uncertainty: Floats, seen: Circumstances
    ) -> _Sizes:
        assert self._standard is not None
        statistics = self._standard.statistics
        assert statistics is not None
        steps, plain = self._either_way(traits, seen, seen.since_taught)
        apart = _lightness(reflectance) - self._lightness
        distance = np.sqrt(np.vecdot(apart, apart) / BANDS)
        recipe = _RECIPE_SHARE * np.tanh(distance / _RECIPE_DISTANCE)
        share = np.minimum(np.hypot(recipe, distance / _UNRELATED_DISTANCE), np.sqrt(2))
        plain[:, Term.MODEL] = share * np.maximum(uncertainty, statistics.uncertainty)
        steps[:, Term.BOOTH, _LIFT] = seen.black
        state, standard = seen.state, self._standard.state
        self._add_state(
            steps,
            plain,
            seen,
            _Offset.to_taught(state.height_mm, standard.height_mm, 0.0),
            _Offset.to_taught(state.temperature_c, standard.temperature_c, LAB_C),
        )
        # The booth may have been characterized anew since the standard's height was corrected for.
        per_mm = (seen.light_per_mm or 0) - statistics.light_per_mm
        steps[:, Term.HEIGHT, SCALE] += abs(per_mm * (standard.height_mm or 0))
        return _Sizes(steps, plain)

    def _either_way(self, traits: _Traits, seen: Circumstances, drift: Drift) -> _Sizes:
        steps = np.zeros((len(traits.lightness), len(Term), _CHANNELS + len(self._slopes)))
        plain = np.zeros(steps.shape[:2])
        steps[:, Term.NOISE, _CHANNELS:] = _NINETY * traits.noise
        steps[:, Term.REFERENCES, [SCALE, _TINT]] = drift.scale, _DIRT_TINT * drift.scale
        plain[:, Term.DRIFT] = np.hypot(_DRIFT_AT_REST, drift.shift_nm * traits.per_nm)
        unsteady = np.maximum(_PER_SWING * seen.room, _PER_SPLIT * drift.split)
        plain[:, Term.ROOM_LIGHT] = unsteady * traits.lightness
        return _Sizes(steps, plain)

    def _add_state(
        self,
        steps: Floats,
        plain: Floats,
        seen: Circumstances,
        height: "_Offset",
        warmth: "_Offset",
    ) -> None:
        job, learnt = self._job, self._thermochromism.weights is not None
        per_mm, left = (UNKNOWN_PER_MM, 1.0)
        if seen.light_per_mm is not None:
            per_mm, left = abs(seen.light_per_mm), _HEIGHT_LEFT
        high, hot = seen.reach
        tolerance_mm = high.allowed if high else job.height_tolerance_mm
        height_mm = height.doubt(tolerance_mm, _HEIGHT_READING_MM, left)
        steps[:, Term.HEIGHT, [SCALE, _TINT]] = (
            per_mm * height_mm,
            _HEIGHT_LEFT * per_mm * height_mm,
        )
        tolerance_k = hot.allowed if hot else job.temperature_tolerance_k
        kelvins = warmth.doubt(tolerance_k, _TEMPERATURE_READING_K, self._thermochromism.left)
        steps[:, Term.TEMPERATURE, WARMTH] = kelvins * (1 if learnt else _UNKNOWN_WARMTH)
        steps[:, Term.TEMPERATURE, _MISS] = warmth.doubt(tolerance_k, 0, 1)
        plain[:, Term.TEMPERATURE] = _PER_KELVIN * kelvins


class _Offset(NamedTuple):
    """How a part's height or temperature stands to what its reading is compared with."""

    known: float  # how far apart the two are taken to be
    readings: int  # on how many readings that rests
    untold: float | None  # at least so far it may be wrong, where one side has no reading

    @classmethod
    def to_lab(cls, part: float | None, standard: float | None, usual: float) -> "_Offset":
        if part is not None:
            return cls(abs(part - usual), 1, None)
        return cls(0.0 if standard is None else abs(standard - usual), 0, 0.0)

    @classmethod
    def to_taught(cls, part: float | None, standard: float | None, usual: float) -> "_Offset":
        if part is None:
            return cls(0.0, 0, 0.0)
        if standard is None:  # it was taken to be the usual, but may have been like the part's
            return cls(0.0, 1, abs(part - usual))
        return cls(abs(part - standard), 2, None)

    def doubt(self, tolerance: float, accuracy: float, left: float) -> float:
        """How wrong the offset may be.

        `left` is the share of a known offset that stays after its correction.
        """
        untold = 0.0 if self.untold is None else max(self.untold, tolerance)
        return math.hypot(untold + left * self.known, accuracy * math.sqrt(self.readings))


def _squares(sizes: Floats, steps: Floats) -> Floats:
    """Each term's square, from its sizes and what whole steps do: (..., regions, steps)."""
    return np.asarray(((sizes * sizes) @ (steps * steps)[..., None])[..., 0])


def _lightness(reflectance: Floats) -> Floats:
    """Each band on about the scale of L*. The offset keeps the slope finite at black."""
    return 116 * np.cbrt(np.maximum(reflectance, 0) + 0.01)


def _harder_under(model: Model, illuminant: str) -> float:
    """How much worse the model was in training under this lamp than under D65, and at least 1."""
    errors = model.training.cross_validated.de2000
    return max(errors[checked_as(illuminant)].p95 / (errors["D65"].p95 + 1e-9), 1.0)
