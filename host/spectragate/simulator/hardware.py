"""A station's devices, simulated: the real firmware on a simulated board, in a simulated booth."""

import itertools
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Self

from msgspec.structs import replace

from spectragate.devices.camera.interface import Camera, FrameSink
from spectragate.devices.controller.driver import Controller
from spectragate.devices.controller.events import Cycle, EventSink
from spectragate.devices.controller.settings import ControllerSettings
from spectragate.devices.hardware import CHART, PLATE
from spectragate.errors import DeviceError
from spectragate.simulator.board.pins import Change, Exposure
from spectragate.simulator.board.process import SimulatedBoard
from spectragate.simulator.booth import Booth
from spectragate.simulator.camera import SimulatedCamera
from spectragate.simulator.samples import belt_samples, training_samples
from spectragate.simulator.scenes import WHITE_PLATE, Chart, Part, Scene
from spectragate.simulator.settings import SimulatorSettings
from spectragate.simulator.stage import Stage
from spectragate.station.config import Config
from spectragate.station.folder import Folder
from spectragate.station.toml import convert

_TICKS = 1 << 30
_READY_POLL_S = 0.005


class SimulatedHardware:
    """`Hardware`, as a context manager. Its belt waits for the `ready` output, as a PLC would."""

    simulated = True

    def __init__(
        self,
        settings: SimulatorSettings,
        controller: ControllerSettings,
        interpreter: str | None = None,
        on_change: Callable[[Change], None] = lambda change: None,
    ) -> None:
        self.settings = settings
        self.booth = Booth(settings)
        self.stage = Stage(self.booth)
        self.samples = belt_samples(settings)
        self.chart = Chart(training_samples(), rows=10, columns=14)
        self.camera: SimulatedCamera | None = None
        self._closing = threading.Event()
        self.board = SimulatedBoard(self._on_exposure, interpreter, on_change)
        self._controller = replace(controller, port=self.board.port)
        self._belt = threading.Thread(target=self._run_belt, name="belt", daemon=True)
        self._belt.start()

    @classmethod
    def of(cls, folder: Folder, config: Config) -> Self:
        """As the `[simulator]` table says. Its files are named relative to the folder."""
        settings = convert(config.simulator, SimulatorSettings, folder.config, "simulator")
        files = {
            key: getattr(settings, key) for key in ("samples_file", "leds_file", "camera_file")
        }
        found = {key: str(folder.root / name) for key, name in files.items() if name}
        return cls(replace(settings, **found), config.controller)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._belt.join()
        self.board.close()

    def open_camera(self, deliver: FrameSink) -> Camera:
        self.camera = SimulatedCamera(
            self.settings,
            self.stage.render,
            deliver,
            lambda: (self.board.now_us(), self.board.light_now()),
        )
        return self.camera

    def open_controller(self, deliver: EventSink) -> Controller:
        return Controller(self._controller, deliver)

    def presenting(self, subject: str) -> AbstractContextManager[object]:
        fixtures: dict[str, Scene] = {PLATE: WHITE_PLATE, CHART: self.chart}
        return self.stage.holding(fixtures.get(subject) or self.part(subject))

    def part_id(self, cycle: Cycle) -> str | None:
        # The firmware's clock is the board's, but for its start and whole turns of its ticks.
        near_us = self.stage.latest.time_us
        ahead_us = cycle.trigger_us + self.board.wrap_us - near_us
        return self.stage.at(near_us + (ahead_us + _TICKS // 2) % _TICKS - _TICKS // 2).name

    def part(self, name: str) -> Part:
        return Part(self.samples.select([name]).reflectance[0], self.settings.material)

    def send(self, name: str, scene: Scene | None = None) -> None:
        """Put a sample, or any scene, on the belt as soon as the controller is ready for it."""
        while not self.board.outputs_now()["ready"]:
            if self._closing.wait(_READY_POLL_S):
                return
        self.stage.bring(name, scene or self.part(name), self.board.trip_sensor)

    def _run_belt(self) -> None:
        for name in itertools.islice(itertools.cycle(self.samples.names), self.settings.parts):
            with suppress(DeviceError):  # the station notices a board that has stopped
                self.send(name)
            if self._closing.wait(self.settings.part_interval_s):
                return

    def _on_exposure(self, exposure: Exposure) -> None:
        if self.camera is not None:
            self.camera.pulse(exposure.start_us, exposure.width_us, exposure.duties)
