"""Noticing a failed or a different LED: on the tile while parts run, or by lighting each alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from spectragate.spectra.grid import Floats
from spectragate.spectra.lights import Lights, split_channel

# By channel, then by LED: what it gives there at its duty in that light, as a share of full scale.
LedSignals = dict[str, dict[str, float]]
# The same by light, colour and LED, each in the order of their names.
LedTable = tuple[tuple[tuple[float, ...], ...], ...]

_NOTICEABLE = 0.03  # of a channel's light
_DEAD, _SUSPECT, _IMPOSSIBLE = 0.6, 0.2, 1.4  # shares of an LED's own light that it has lost
_UNEXPLAINED = 0.35  # of the change that warming does not account for
_LEAST_GAIN = 0.6  # with less in every channel, more than an LED is wrong
_FEWEST_FOR_WARMING = 5  # channels

UNSEEN = 0.0005  # of full scale
_VISIBLE_DUTY = 0.05
_COMPARABLE = 0.005  # of full scale
_FADED = 0.8  # amber loses 13% when 14 K warmer
_ORDINARY_RECOLOURING = 0.0003  # of the light: noise, some dust and a few kelvins do so much


def beyond_ordinary(signals: LedSignals, channels: Sequence[str]) -> Floats:
    """The matrix that takes out of the channels' changes what dimming and warming explain."""
    _, table = _table(signals, channels)
    ordinary = [np.ones(len(channels))]
    red = np.array([split_channel(channel)[1] == "R" for channel in channels])
    if len(channels) >= _FEWEST_FOR_WARMING and red.any():
        # Warmth takes most from red LEDs, and dust most from blue ones.
        redness = table[red].sum(axis=0) / (table.sum(axis=0) + 1e-12)
        ordinary.append(table @ redness / (table.sum(axis=1) + 1e-12))
    basis = np.column_stack(ordinary)
    return np.asarray(np.eye(len(channels)) - basis @ np.linalg.pinv(basis))


def _table(signals: LedSignals, channels: Sequence[str]) -> tuple[list[str], Floats]:
    leds = sorted({led for channel in channels for led in signals[channel]})
    return leds, np.array([[signals[c].get(led, 0) for led in leds] for c in channels]).clip(0)


class FailedLeds:
    """Tells which LED has failed.

    One that fails takes its own share out of each channel, and no other LED has the same shares.
    """

    def __init__(self, signals: LedSignals, channels: Sequence[str]) -> None:
        self._leds, table = _table(signals, channels)
        self._shares = table / (table.sum(axis=1, keepdims=True) + 1e-12)
        self._beyond_ordinary = beyond_ordinary(signals, channels)
        self._patterns = self._beyond_ordinary @ self._shares
        self._healthy = np.ones(len(channels))  # the gains when none was last suspected
        self._named: list[int] = []

    def suspects(self, gain: Floats, room: Floats, drifted: bool) -> list[str]:
        """The LEDs whose loss explains these gains. Once `drifted`, a partial loss counts too.

        A failure is also sought as a step from the last healthy cycle, which warming cannot blur.
        `room` is the room's light that was taken off each channel, and may have gone meanwhile.
        """
        gain = np.minimum(gain, 1)  # no LED fails by giving more
        if (gain + room).min() > gain.max() * (1 - _NOTICEABLE):
            self._named, self._healthy = [], gain if gain.min() > _LEAST_GAIN else self._healthy
            return []
        step = gain / self._healthy
        stepped = self._explaining(step, _DEAD) or [
            led for led in self._named if self._fit(step)[0][led] > _DEAD
        ]
        # A step is also what a hand leaving the tile makes, so the light must really be missing.
        self._named = [
            led for led in stepped if (gain < gain.max() * (1.01 - self._shares[:, led] / 2)).all()
        ] or self._explaining(gain, _SUSPECT if drifted else _DEAD)
        if not self._named and gain.min() > _LEAST_GAIN:
            self._healthy = gain
        return [self._leds[led] for led in self._named]

    def _explaining(self, gain: Floats, least_lost: float) -> list[int]:
        if (most := gain.max()) < _LEAST_GAIN or most - gain.min() < _NOTICEABLE * most:
            return []
        dark = gain < (1 - _DEAD) * most
        if alone := np.flatnonzero((self._shares[dark] > 0.99).any(axis=0)).tolist():
            return list(alone)
        lost, rest = self._fit(gain)
        fits = (lost > least_lost) & (lost < _IMPOSSIBLE) & (rest < _UNEXPLAINED)
        fits &= lost * self._shares.max(axis=0) > _NOTICEABLE
        ranked = [led for led in np.argsort(rest).tolist() if fits[led]]
        return [led for led in ranked if rest[led] <= 2 * rest[ranked[0]]]

    def _fit(self, gain: Floats) -> tuple[Floats, Floats]:
        """For each LED: the loss that best explains the gains, and the share left unexplained."""
        odd = self._beyond_ordinary @ (1 - gain / max(gain.max(), _LEAST_GAIN))
        lost = odd @ self._patterns / ((self._patterns**2).sum(axis=0) + 1e-12)
        rest = np.linalg.norm(odd[:, None] - self._patterns * lost, axis=0)
        return lost, rest / (np.linalg.norm(odd) + 1e-12)


def faded_leds(lights: Lights, now: LedSignals, then: LedSignals | None) -> list[str]:
    """The LEDs that give a mixture nothing, or much less of its light than they once did."""
    faded = []
    for light, mixture in lights.mixtures().items():
        totals = _totals(now, light, list(mixture))
        failing = (totals < UNSEEN) & (np.array(list(mixture.values())) >= _VISIBLE_DUTY)
        if then is not None:
            before = _totals(then, light, list(mixture))
            kept = totals / before.clip(1e-9)
            if (clear := before > _COMPARABLE).any():
                failing |= clear & (kept < _FADED * np.median(kept[clear]))
        faded += np.array(list(mixture))[failing].tolist()
    return list(dict.fromkeys(faded))


def led_table(signals: LedSignals) -> LedTable:
    channels = sorted(signals, key=split_channel)
    lights = len({split_channel(channel)[0] for channel in channels})
    table = _table(signals, channels)[1].round(6).reshape(lights, len(channels) // lights, -1)
    return tuple(tuple(map(tuple, light)) for light in table.tolist())


@lru_cache(maxsize=16)
def recoloured(now: LedTable, then: LedTable) -> float:
    """The share of the light that has moved between the camera's colours within single LEDs.

    An LED's power cannot move any, so it shows an LED of another spectrum, however bright that is.
    It is 0 unless both tables are of the same lights.
    """
    new, old = np.array(now), np.array(then)
    if new.shape != old.shape or not new.size:
        return 0.0
    moved = np.abs(_as_bright(new, old) - old).sum(axis=1) / 2
    shares = moved / (old.sum(axis=(1, 2))[:, None] + 1e-12)
    return max(float(np.linalg.norm(shares.mean(axis=0))) - _ORDINARY_RECOLOURING, 0.0)


def in_old_colours(now: LedSignals, then: LedSignals) -> LedSignals:
    """Each LED's signals as bright as they are now, but divided among the colours as they were."""
    signals = {}
    for light in dict.fromkeys(split_channel(channel)[0] for channel in now):
        channels = [channel for channel in now if split_channel(channel)[0] == light]
        (leds, new), (_, old) = _table(now, channels), _table(then, channels)
        for channel, row in zip(channels, _as_bright(old, new).tolist(), strict=True):
            signals[channel] = dict(zip(leds, row, strict=True))
    return signals


def _as_bright(table: Floats, other: Floats) -> Floats:
    """A table that ends in (colours, LEDs), with each LED as bright as it is in another.

    One that gives nothing has no colour, and takes the other's.
    """
    own, wanted = (one.sum(axis=-2, keepdims=True) for one in (table, other))
    return np.where(own > 0, table * wanted / (own + 1e-30), other)


def _totals(signals: LedSignals, light: str, leds: list[str]) -> Floats:
    rows = [row for channel, row in signals.items() if split_channel(channel)[0] == light]
    return np.array([sum(row[led] for row in rows) for led in leds])
