"""A belt that does not wait for the station, and the truth about each part on it."""

from dataclasses import dataclass, field

import numpy as np

from spectragate.simulator.scenes import Part
from tests.rig.plant import SAMPLES, STANDARD
from tests.rig.support import wait_for

# The standard, a shade of it that is a little too light, and other colours altogether.
PALETTE = np.vstack([STANDARD, 1.15 * STANDARD, SAMPLES.reflectance[2:24]])
GOOD, OFF_SHADE = 0, 1

_SCENES = [Part(reflectance) for reflectance in PALETTE]


@dataclass
class _Train:
    colours: list[int]
    every_us: int
    first_us: int = field(init=False)

    def paint(self, size, time_us):
        place = min(int(time_us - self.first_us) // self.every_us, len(self.colours) - 1)
        return _SCENES[self.colours[place]].paint(size, time_us)


class Belt:
    """`parts` holds each one's time at the sensor, on the board's clock, and its colour."""

    def __init__(self, rig):
        self.parts = []
        self._rig, self._free_us = rig, 0

    def feed(self, colours, every_us=20_000):
        """Start these parts on their way, behind the last ones."""
        train = _Train(list(colours), every_us)

        def trip_sensor():
            train.first_us = self._rig.board.trip_sensor(len(train.colours), every_us)
            return train.first_us

        self._run_until(self._free_us)
        self._rig.stage.bring(None, train, trip_sensor)
        self.parts += [(train.first_us + n * every_us, c) for n, c in enumerate(train.colours)]
        self._free_us = self.parts[-1][0] + max(every_us, 5000)

    def finish(self, then_us=0):
        """Wait until the last part has tripped the sensor, and so much longer."""
        self._run_until(self.parts[-1][0] + then_us)

    def _run_until(self, time_us):
        wait_for(lambda: self._rig.board.now_us() >= time_us)
