"""The main loop, and the host's commands: `_do_NAME` obeys NAME and returns its reply, if any."""

from machine import reset
from micropython import kbd_intr

from spectragate_firmware import VERSION, board
from spectragate_firmware.gate import MODES
from spectragate_firmware.hardware import Hardware
from spectragate_firmware.line import Line
from spectragate_firmware.link import Link
from spectragate_firmware.sequencer import MOST_STEPS, Sequence
from spectragate_firmware.ticks import LONGEST_REST_US
from spectragate_firmware.triggers import Triggers
from spectragate_link import messages
from spectragate_link.messages import BUSY, DONE, NO_SEQUENCE, OUT_OF_RANGE

_BUDGET = int(board.DUTY_BUDGET * messages.FULL_DUTY)
_CTRL_C = 3


def run() -> None:
    """Serve until told to `quit`, which returns to the REPL."""
    hardware = Hardware()
    firmware = Firmware(hardware)
    kbd_intr(-1)  # or noise that looks like Ctrl-C would stop the line
    try:
        try:
            firmware.serve()
        finally:
            hardware.make_safe()
            kbd_intr(_CTRL_C)
    except Exception as error:  # noqa: BLE001 (whatever it was, nobody is there to restart us)
        print("restarting after", repr(error))
        reset()


class Firmware:
    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._link = Link(self._obey)
        self._line = Line(hardware, self._link)
        self._staged: list[list[int]] = []
        self._sequences = 0
        self._period_us = 1
        self._budget = 0
        self._disarming = False
        self._serving = True

    def serve(self) -> None:
        link, line = self._link, self._line
        line.stand_down()
        while self._serving:
            more_to_read = link.read()
            line.update()
            if self._disarming and not line.sequencer.cycle:
                self._disarming = False
                link.channel.send("reply", [DONE])
            if link.write():  # all of it before any step, so that `started` precedes the light
                continue
            stepped = line.sequencer.run()
            rest_us = min(line.rest_us(), LONGEST_REST_US)
            self._hardware.rest(0 if stepped or more_to_read else rest_us)

    def _obey(self, command: str, values: list[int]) -> None:
        action = getattr(self, "_do_" + command, None)
        reply = action(*values) if action else [OUT_OF_RANGE]
        if reply:
            self._link.channel.send("reply", reply)

    def _do_hello(self) -> list[int]:
        limits = [self._line.boot, _BUDGET, board.LONGEST_ON_US, MOST_STEPS]
        return [DONE, messages.VERSION] + list(VERSION) + limits + [self._line.count_parts()]

    def _do_configure(
        self, pwm_hz: int, budget: int, source: int, interval: int, mode: int, *tracking: int
    ) -> list[int]:
        if self._line.attended:
            return [BUSY]
        if not 1000 <= pwm_hz <= 100_000 or 1_000_000 % pwm_hz:
            return [OUT_OF_RANGE]
        by_encoder, delay, hold = tracking
        self._hardware.leds.set_frequency(pwm_hz)
        self._period_us, self._budget = 1_000_000 // pwm_hz, min(budget, _BUDGET)
        self._line.triggers = Triggers(self._hardware.inputs, source, interval)
        self._line.tracker = MODES[mode](self._hardware, bool(by_encoder), delay, hold)
        self._line.sequencer.calibrate()
        self._line.attended = True
        self._do_alarm(False)
        return [DONE]

    def _do_step(self, index: int, *values: int) -> None:
        if index <= MOST_STEPS:  # one too many is enough to have the sequence refused
            self._staged[index:] = [list(values)]

    def _do_load(self, count: int, gap_us: int, paced: int) -> list[int]:
        steps, self._staged = self._staged[:count], []
        sequence = Sequence(self._sequences + 1, steps, gap_us, bool(paced))
        outcome = sequence.check(self._period_us, self._budget)
        if outcome == DONE:
            self._sequences += 1
            self._line.sequence = sequence  # a running cycle keeps the one it began with
        return [outcome, sequence.number]

    def _do_arm(self) -> list[int]:
        if self._line.sequence is None:
            return [NO_SEQUENCE]
        self._hardware.release_outputs()
        self._line.triggers.arm()
        return [DONE]

    def _do_disarm(self) -> None:
        self._line.triggers.armed = False
        self._disarming = True  # the reply follows the running cycle's report

    def _do_fire(self) -> list[int]:
        if self._line.sequence is None:
            return [NO_SEQUENCE]
        number = self._line.start(messages.SOURCES.index("host"), self._hardware.inputs.stamp())
        return [DONE, number] if number else [BUSY]

    def _do_advance(self, number: int, step: int) -> None:
        self._line.sequencer.advance(number, step)

    def _do_verdict(self, boot: int, number: int, passed: int) -> None:
        if boot == self._line.boot:
            self._line.tracker.judge(number, bool(passed))

    def _do_alarm(self, on: int) -> None:
        self._hardware.outputs["alarm"].set(bool(on))

    def _do_output(self, index: int, on: int) -> list[int]:
        if self._line.triggers.armed:
            return [BUSY]
        self._hardware.outputs[messages.OUTPUTS[index]].hold(bool(on))
        return [DONE]

    def _do_inputs(self) -> list[int]:
        inputs = self._hardware.inputs
        levels = [inputs.sensor.value(), inputs.a.value(), inputs.b.value()]
        return [DONE] + levels + [inputs.edges, self._hardware.belt.total(inputs.encoder)]

    def _do_ping(self) -> None:
        """Being heard is all it is for."""

    def _do_bye(self) -> list[int]:
        self._line.stand_down()
        return [DONE]

    def _do_lost(self) -> None:
        self._line.stand_down()
        self._line.keep_undelivered()
        self._disarming = False

    def _do_quit(self) -> None:
        self._serving = False
