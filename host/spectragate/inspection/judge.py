"""From a part's spectra to its verdicts."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from spectragate.colorimetry.formulas import components
from spectragate.colorimetry.lab import relative_to_lab, relative_weights
from spectragate.contract.messages import UNTOLD, PartState, Verdict
from spectragate.contract.regions import Region
from spectragate.contract.results import Belt
from spectragate.imaging.kernels.formula import CompiledFormula
from spectragate.inspection.budget import Budget, BudgetTerms, total
from spectragate.inspection.job import Job
from spectragate.inspection.judgement import Comparison, Judgement
from spectragate.inspection.observation import IDEAL, Observation
from spectragate.inspection.presence import BeltTest, texture_faults
from spectragate.inspection.sorting import sorted_judgement
from spectragate.inspection.standards import (
    Standard,
    TaughtStandard,
    rise_to_lab_k,
    standard_for,
)
from spectragate.inspection.strength import StrengthGauge
from spectragate.inspection.thermochromism import NOT_LEARNT, Thermochromism
from spectragate.models.model import Model
from spectragate.spectra.grid import BANDS, Floats, Mask
from spectragate.spectra.optics import height_gain
from spectragate.spectra.tables import positions

_GREY = 0.3  # stands for a region that could not be read

# The first of these that holds gives a region its verdict and its flag.
_FINDINGS: tuple[tuple[Verdict, tuple[str, ...]], ...] = (
    ("invalid", ()),  # the meter has said why
    ("invalid", ("uneven",)),
    ("invalid", ("empty_belt",)),
    ("fail", ("out_of_tolerance",)),
    ("fail", ("pattern_missing",)),
    ("unsure", ("belt_unknown",)),
    ("unsure", ()),  # the model has said why
    ("unsure", ("near_limit",)),
    ("pass", ()),
)


class Judge:
    """Judges parts by one job under one model. Any thread may call it.

    Making one raises `OutdatedStandardError` if `taught` does not hold for that job and model.
    """

    def __init__(
        self,
        model: Model,
        job: Job,
        regions: Sequence[Region],
        taught: TaughtStandard | None = None,
        belt: Belt | None = None,
        thermochromism: Thermochromism = NOT_LEARNT,
    ) -> None:
        self.model, self.job, self.regions = model, job, tuple(regions)
        self.taught, self.belt, self.thermochromism = taught, belt, thermochromism
        self.standard = standard = standard_for(model, job, regions, taught, thermochromism)
        self.budget = Budget(model, job, standard, thermochromism)
        self.formula = CompiledFormula.of(job.difference)
        self._weights = np.array([relative_weights(i, job.observer) for i in job.illuminants])
        self._belt = None
        if belt is not None and job.check_belt:
            self._belt = BeltTest.of(belt, model, job.material, job.illuminants[0], job.observer)
        self.lacks_belt = standard is not None and job.check_belt and belt is None
        self.strength = None
        if standard is not None:
            self.standard_lab = relative_to_lab(standard.reflectance @ self._weights)
            if "strength" in job.indices:
                self.strength = StrengthGauge(standard.reflectance, self._first_difference)
        self._judges: dict[int, Judge] = {}  # for each standard of a job that sorts, once needed
        if job.sort:
            spectra = np.array([one.spectrum() for one in job.standards])
            spectra = thermochromism.at(spectra, rise_to_lab_k(job.standards[0].temperature_c))
            self._choices_lab = relative_to_lab(spectra @ self._weights).swapaxes(0, 1)

    def behind(self, judgement: Judgement) -> "Judge":
        """The judge whose standard a part was held to: this one, unless the job sorts."""
        return self.judge_by(judgement.sorting.nearest) if judgement.sorting else self

    def assumed(self, state: PartState) -> PartState:
        """A part's height and temperature. Where it has no reading, it is like its standard."""
        return state if self.standard is None else state.otherwise(self.standard.state)

    def at_lab_temperature(self, reflectance: Floats, state: PartState) -> Floats:
        rise_k = rise_to_lab_k(self.assumed(state).temperature_c)
        return self.thermochromism.at(reflectance, rise_k)

    def as_seen(self, reflectance: Floats, state: PartState, light_per_mm: float | None) -> Floats:
        """Roughly how the camera saw these spectra, before height and temperature were corrected.

        The belt is compared with this, since it neither rises nor warms.
        """
        state = self.assumed(state)
        warm = self.thermochromism.at(reflectance, -rise_to_lab_k(state.temperature_c))
        return warm * height_gain(light_per_mm or 0, state.height_mm or 0)

    def judge(
        self,
        reflectance: Floats,
        uncertainty: Floats,
        seen: Observation | None = None,
        doubts: Sequence[tuple[str, ...]] = (),
    ) -> Judgement:
        """Judge a `Meter`'s spectra and flags, with NaN for each region that it could not read."""
        unread = np.isnan(uncertainty)
        if self.job.sort and not unread.all():
            return sorted_judgement(
                self.formula,
                self.job.tolerance,
                self._choices_lab,
                relative_to_lab(reflectance[~unread] @ self._weights),
                lambda place: self.judge_by(place).judge(reflectance, uncertainty, seen, doubts),
            )
        usual = _GREY if self.standard is None else self.standard.reflectance
        reflectance = np.where(unread[:, None], usual, reflectance)
        noise, circumstances = (seen.noise, seen.circumstances) if seen else (0.0, IDEAL)
        terms = self.budget.of(reflectance, uncertainty, noise, circumstances)
        if self.standard is None or terms.difference is None:
            return self._unjudged(unread, seen, terms)
        lab = relative_to_lab(reflectance @ self._weights)
        comparison = Comparison(
            self.formula(self.standard_lab, lab),
            total(terms.difference),
            components(self.standard_lab, lab),
        )
        doubted = np.zeros(len(unread), bool)
        if doubts and self.standard.statistics is None:  # a taught one shares the model's error
            doubted[:] = list(map(bool, doubts))
        belt = self._like_belt(reflectance, circumstances.state, circumstances.light_per_mm)
        findings = self._findings(self.standard, unread, doubted, belt, comparison, seen)
        verdicts, flags = zip(*(_FINDINGS[row] for row in findings), strict=True)
        excused = ("near_limit",) if self.job.pass_unsure else None
        passes = all(v == "pass" or f == excused for v, f in zip(verdicts, flags, strict=True))
        return Judgement(verdicts, flags, comparison, passes, terms)

    def rejudge(
        self, channels: Sequence[str], responses: Floats, state: PartState = UNTOLD
    ) -> Judgement:
        """Judge raw responses, (regions, channels), as a journal keeps them: by colour alone."""
        responses = responses[:, positions(self.model.channels, channels, "the responses")]
        read = np.isfinite(responses).all(axis=1)
        reflectance, uncertainty = np.full((read.size, BANDS), np.nan), np.full(read.size, np.nan)
        found = self.model.predict(responses[read], self.job.material)
        reflectance[read], uncertainty[read] = found.reflectance, found.uncertainty
        flags = iter(found.flags)
        doubts = [next(flags) if known else () for known in np.ravel(read)]
        return self.judge(self.at_lab_temperature(reflectance, state), uncertainty, None, doubts)

    def regions_like_belt(self) -> list[str]:
        """The names of the regions in which even the standard would be taken for the belt."""
        if self.standard is None:
            return []
        if self.job.sort and self._belt is not None:
            own = self._choices_lab[:, 0]
            alike = np.full(len(self.regions), self._belt.finds_belt(own, own).any())
        else:
            per_mm = self.taught.light_per_mm if self.taught else None
            alike = self._like_belt(self.standard.reflectance, UNTOLD, per_mm)
        return [region.name for region, same in zip(self.regions, alike, strict=True) if same]

    def judge_by(self, place: int) -> "Judge":
        """The judge for one of the standards of a job that sorts."""
        if place not in self._judges:
            job = replace(self.job, standards=(self.job.standards[place],), sort=False)
            self._judges[place] = Judge(
                self.model, job, self.regions, None, self.belt, self.thermochromism
            )
        return self._judges[place]

    def _like_belt(self, reflectance: Floats, state: PartState, per_mm: float | None) -> Mask:
        if self._belt is None or self.standard is None:
            return np.zeros(len(reflectance), bool)
        both = self.as_seen(np.array([reflectance, self.standard.reflectance]), state, per_mm)
        return self._belt.finds_belt(*relative_to_lab(both @ self._weights[0]))

    def _first_difference(self, reflectance: Floats) -> Floats:
        return self.formula(self.standard_lab[0], relative_to_lab(reflectance @ self._weights[0]))

    def _findings(
        self,
        standard: Standard,
        unread: Mask,
        doubted: Mask,
        belt: Mask,
        comparison: Comparison,
        seen: Observation | None,
    ) -> list[int]:
        """Each region's row of `_FINDINGS`."""
        uneven = plain = nowhere = np.zeros(len(unread), bool)
        if seen is not None:
            uneven, plain = texture_faults(seen, standard.texture, self.job.texture)
        excess = comparison.difference - self.job.tolerance
        outside = (excess > comparison.uncertainty).any(axis=0)
        inside = (excess <= -comparison.uncertainty).all(axis=0)
        unknown = nowhere | self.lacks_belt
        held = [unread, uneven, belt, outside, plain, unknown, doubted, ~inside, inside]
        return list(np.array(held).argmax(axis=0).tolist())

    def _unjudged(self, unread: Mask, seen: Observation | None, terms: BudgetTerms) -> Judgement:
        """The judgement of a part that has no standard.

        Nothing then says what texture is usual, so `uneven` only warns.
        """
        uneven = np.zeros_like(unread)
        if seen is not None:
            uneven, _ = texture_faults(seen, np.zeros(1), self.job.texture)
        return Judgement(
            tuple("invalid" if bad else "measured" for bad in unread.tolist()),
            tuple(("uneven",) if odd else () for odd in uneven.tolist()),
            None,
            False,
            terms,
        )
