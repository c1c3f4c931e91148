"""How the plate, the tile, the witness and the light's history check one another.

A response is the part's signal over the tile's, times the tile's over the plate's at the last
standardization. So dirt on the plate then, or a change of the tile since, moves every response by
one share. Three things bear on that share, and each can be fooled:

- The witness shows it directly, if the witness is unchanged.
- The light on the tile shows it, if the LEDs are unchanged.
- The plate over the tile shows it, if the tile is unchanged.

Shares are natural logarithms here, so that they add.
"""

import math

import numpy as np

from spectragate.calibration.calibration import Calibration
from spectragate.calibration.characterization import UNKNOWN_ROOM
from spectragate.calibration.leds import beyond_ordinary, led_table, recoloured
from spectragate.calibration.reference_state import Drift, ReferenceLevels, ReferenceState
from spectragate.contract.config import Config, WhiteSettings
from spectragate.contract.regions import Region
from spectragate.imaging.flags import LIT
from spectragate.imaging.photometer import Readout
from spectragate.imaging.stray_light import STRAY_LEFT
from spectragate.spectra.grid import Floats
from spectragate.spectra.lights import channel_names

_UNWITNESSED = 0.005  # LEDs that are a little colder hide so much dirt
_UNTILED = 0.01  # with only a witness
# With nothing that watches the light, in a booth that is not characterized: the most that lets a
# part like its taught standard pass at 1.0. A characterized booth allows for `max_drift`.
_UNWATCHED = 0.033
_UNEVEN_DIRT = 1.1  # dirt may take so much more from a colour than from the tile's mean
_NOISE_DEVIATIONS = 2.5
_UNKNOWN_FLARE = 0.008  # of the part's response, on the witness of a booth not characterized
# A witness is itself covered or soiled if it needs more than this to be true.
_LIGHT_CHANGES, _MOST_LIGHTER_TILE, _MOST_UNTILED = (-0.35, 0.3), 0.06, 0.15
_ODD_WARMING = 0.28  # of the imbalance that warming explains, since LEDs differ from the typical
_EDGE_SHARE = 24  # the view's edge is watched in squares of a side so many times smaller


def witnesses_of(white: WhiteSettings, size: tuple[int, int]) -> list[Region]:
    """The witness. With neither it nor a tile, the belt at the view's edge stands in."""
    if white.witness_region is not None or white.tile is not None:
        return [white.witness_region] if white.witness_region else []
    (height, width), side = size, max(2 * (max(size) // (2 * _EDGE_SHARE)), 4)
    xs, ys = ((0, (length - side) // 4 * 2, (length - side) // 2 * 2) for length in (width, height))
    places = [(x, y) for x in xs for y in ys if (x, y) != (xs[1], ys[1])]
    return [Region(f"edge {number}", x, y, side, side) for number, (x, y) in enumerate(places)]


def drift_at_rest(white: WhiteSettings) -> Drift:
    """What stays in doubt although nothing is seen to change."""
    if white.tile is None:
        return Drift(_UNTILED)
    return Drift(_UNWITNESSED if white.witness is None else 0.0)


class References:
    """The tile and the witnesses of one calibration.

    `baseline` is their state at the first standardization, with the light as it was when the model
    was fitted to this head.
    """

    def __init__(self, config: Config, calibration: Calibration) -> None:
        flat, record, white = calibration.flat, calibration.record, config.white
        channels = np.array(channel_names(flat.lights, flat.pixel_format.colours))
        self.channels, levels = channels.tolist(), flat.brightest.ravel()
        self.lit = levels >= min(2 * LIT, levels.max())
        self.weights = levels * self.lit / levels[self.lit].sum()
        self.witnesses = witnesses_of(white, flat.size)
        self._white, self._rates, self._corrected = white, flat.white_rates, bool(flat.optics)
        unwatched = _UNWATCHED if flat.optics is None else config.calibration.max_drift
        self._least_scale = _UNWITNESSED if white.tile else unwatched
        self._beyond_ordinary = beyond_ordinary(record.leds, channels[self.lit].tolist())
        self._mixed = any(len(mixture) > 1 for mixture in record.lights.mixtures().values())
        room = record.room or UNKNOWN_ROOM
        swings = room.unsteadiness(np.array(flat.exposures_us))
        self.unsteadiness = np.hypot(swings, swings[np.argmax(flat.exposures_us)]).repeat(
            len(flat.dark)
        )
        lights = np.repeat(flat.lights, len(flat.dark))[:, None] == sorted(flat.lights)
        self._by_light = lights * levels[:, None] / (levels @ lights)
        self._groups, self._group_weights = self._by_light, self.weights @ lights
        if white.tile is None:
            alone = np.eye(len(channels))[:, [c for c in np.argsort(channels) if self.lit[c]]]
            self._groups, self._group_weights = alone, self.weights @ alone
        self._learnt, self._scatter = None, 0.0
        if record.witness is not None and record.witness.region in self.witnesses[:1]:
            self._learnt = np.array([record.witness.responses[c] for c in channels]).clip(1e-9)
            self._scatter = record.witness.scatter
        first_plate = self._plate = None
        if white.tile is not None:
            first_plate = _mean_log(record.first.plate, record.first.plate)
            self._plate = _mean_log(record.plate or record.first.plate, record.first.plate)
        first = record.first.light
        light = self._rates if first is None else np.array([first[c] for c in channels])
        self.baseline = ReferenceState(
            light, ReferenceLevels(first_plate, leds=led_table(record.first.leds))
        )
        self._unwitnessed = ReferenceLevels(self._plate, None, leds=led_table(record.leds))
        self._standardized = ReferenceState(self._rates, self._unwitnessed)

    @property
    def witnessed(self) -> bool:
        """Whether a witness has been learnt."""
        return self._learnt is not None

    @property
    def drift_when_standardized(self) -> Drift:
        """What already lay between the baseline and this calibration."""
        return self.drift(self._standardized, self.baseline)

    def vouched_light(self) -> dict[str, float]:
        """The baseline's light, as bright as this calibration's but in its own balance.

        Whoever vouches for the plate cannot know that the LEDs' spectra are still the model's.
        """
        _, loss, _ = self._changes(self._standardized, self.baseline)
        light = self.baseline.light * math.exp(-loss)
        return dict(zip(self.channels, light.tolist(), strict=True))

    def by_light(self, channels: Floats) -> Floats:
        """Each light's mean of a figure for each channel, by their signals."""
        return np.asarray(channels @ self._by_light)

    def state(self, readout: Readout) -> ReferenceState:
        """What the references read in one cycle.

        `readout` must be from a photometer with the station's tile and `witnesses`.
        """
        light, seen = readout.gain * self._rates, readout.witness
        levels = seen.responses @ self.weights
        if self._learnt is None or not len(readable := np.flatnonzero(levels > 0)):
            return ReferenceState(light, self._unwitnessed)
        one = readable[np.argsort(levels[readable])[len(readable) // 2]]
        level, (room, stray, black) = float(levels[one]), (each[one] for each in seen.corrections)
        chance = math.hypot(
            float(np.linalg.norm(self.weights * seen.noise[one])), self._scatter * level
        )
        noise = _NOISE_DEVIATIONS * chance + abs(self.weights @ (room * self.unsteadiness)) / 2
        slack = self.weights @ (STRAY_LEFT * np.abs(stray) + black)
        if not self._corrected and readout.valid.any():
            slack += _UNKNOWN_FLARE * self.weights @ readout.responses[readout.valid].mean(axis=0)
        ratios = (seen.responses[one] @ self._groups) / (self._learnt @ self._groups)
        changes = np.log(ratios.clip(1e-9))
        shares = float(self._group_weights @ changes), float(noise / level), float(slack / level)
        by_group, leds = tuple(changes.tolist()), self._unwitnessed.leds
        return ReferenceState(light, ReferenceLevels(self._plate, *shares, by_group, leds))

    def drift(self, now: ReferenceState, then: ReferenceState) -> Drift:
        change, by_light, by_plate = self._changes(now, then)
        odd = self._beyond_ordinary @ change
        # One LED alone keeps its colour as it fades, so there only a gain can be the room's.
        oddest = np.abs(odd).max() if self._mixed else change.max() - np.median(change)
        oddest = max(oddest - _ODD_WARMING * np.ptp(change - odd * self._mixed), 0)
        scale = max(_UNEVEN_DIRT * max(abs(by_light), abs(by_plate)), self._least_scale)
        dirt, split = None, now.jolt
        witnessed = self._believed(now) and self._believed(then)
        if witnessed:
            scale, dirt = self._witnessed_scale(now.levels, then.levels, by_light, by_plate)
            split = self._split(now.levels, then.levels)
        return Drift(
            scale=scale,
            imbalance=float(np.ptp(change)),
            odd=float(oddest),
            plate=by_plate,
            dirt=dirt,
            loss=by_light - by_plate,
            split=split * math.sqrt(2 / len(self._by_light.T)),
            witnessed=witnessed,
            recoloured=recoloured(now.levels.leds, then.levels.leds),
        )

    def gain(self, readout: Readout) -> Floats:
        """Each channel's light against the standardization's: on the tile, or else the witness."""
        if self._white.tile or self._white.witness is None or self._learnt is None:
            return readout.gain
        return np.asarray(np.nan_to_num(readout.witness.responses[0] / self._learnt, nan=1.0))

    def _split(self, now: ReferenceLevels, then: ReferenceLevels) -> float:
        """How unequally the witness has changed, beyond its noise.

        With a tile that is between the lights, since the room lights the two unequally. With none
        it is between the channels, since nothing takes out a change in the LEDs' balance.
        """
        apart = np.ptp(np.subtract(now.by_group, then.by_group or 0))
        chance = math.hypot(now.noise, then.noise)
        if self._white.tile is None:
            chance = (chance + abs(now.slack - then.slack)) * math.sqrt(len(now.by_group))
        return math.sqrt(max(apart**2 - chance**2, 0))

    def _changes(self, now: ReferenceState, then: ReferenceState) -> tuple[Floats, float, float]:
        """Each lit channel's light, and the share as the light shows it and as the plate does."""
        change = np.log(now.light[self.lit].clip(1e-30) / then.light[self.lit].clip(1e-30))
        by_plate = (then.levels.plate or 0) - (now.levels.plate or 0)
        return change, -float(self.weights[self.lit] @ change), by_plate

    def _believed(self, state: ReferenceState) -> bool:
        """Whether the witness is seen as it was learnt, and not covered by something else."""
        if (seen := state.levels.witness) is None:
            return False
        if self._white.tile is None:  # parts may cover the belt at the edge, and are lighter
            return self._white.witness is not None or seen < _MOST_UNTILED
        _, by_light, by_plate = self._changes(state, self.baseline)
        dimmest, brightest = _LIGHT_CHANGES
        slack = state.levels.noise + state.levels.slack
        cleanest = min(-_MOST_LIGHTER_TILE, by_light - by_plate)
        return dimmest - slack < seen - by_light < brightest + slack and (
            seen - by_plate + slack >= cleanest
        )

    def _witnessed_scale(
        self, now: ReferenceLevels, then: ReferenceLevels, by_light: float, by_plate: float
    ) -> tuple[float, float | None]:
        """The bound on the share, and the tile's own change."""
        assert now.witness is not None
        assert then.witness is not None
        seen = now.witness - then.witness
        if self._white.tile is None:
            return max(_UNTILED, abs(seen)), None
        dirt = seen - by_plate
        slack = math.hypot(now.noise, then.noise) + abs(now.slack - then.slack)
        # A witness may share up to half of the tile's dirt, but the light on the tile limits that.
        reach = abs(seen) + abs(dirt) + slack
        # What was amiss at both times may have been the witness's dust then, and the tile's now.
        swapped = min(abs(now.witness), abs(then.witness))
        scale = max(max(abs(seen), swapped) - slack, min(abs(by_light), reach + swapped))
        return scale, math.copysign(max(abs(dirt) - slack, 0), dirt)


def _mean_log(plate: dict[str, float], channels: dict[str, float]) -> float:
    return float(np.mean([math.log(plate.get(name, usual)) for name, usual in channels.items()]))
