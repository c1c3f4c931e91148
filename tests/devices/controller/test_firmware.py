import os
import shlex
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from spectragate.devices.controller import firmware
from spectragate.simulator.board.process import SimulatedBoard
from spectragate_firmware import board as default_board
from tests.rig.controller import Rig
from tests.rig.support import program

REPL_BOARD = Path(__file__).parents[2] / "rig" / "repl_board.py"


@pytest.fixture
def board(tmp_path):
    interpreter = tmp_path / "board"
    command = shlex.join([sys.executable, str(REPL_BOARD), program("micropython")])
    interpreter.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    interpreter.chmod(0o755)
    with SimulatedBoard(lambda exposure: None, interpreter) as board:
        yield board


def board_file(budget):
    return Path(default_board.__file__).read_text() + f"DUTY_BUDGET = {budget}\n"


def test_a_board_with_no_files_gets_the_firmware_of_this_version(cli, board):
    for package in "spectragate_firmware", "spectragate_link":
        shutil.rmtree(board.flash / package)
    (board.flash / "main.py").unlink()
    result = cli("firmware", "install", "--port", board.port, "--json").json
    assert result["controller"]["firmware"] == version("spectragate")
    assert not result["kept_board_file"]


def test_an_upgrade_keeps_the_limits_that_protect_the_leds(cli, board):
    (board.flash / "spectragate_firmware/__init__.py").write_text("VERSION = (0, 0, 1)\n")
    (board.flash / "spectragate_firmware/board.py").write_text(board_file(2.0))
    shown = cli("firmware", "install", "--port", board.port).out
    assert f"Firmware {version('spectragate')} runs" in shown
    assert "the board file it had: duty budget 2," in shown


def test_a_board_file_that_is_given_replaces_the_boards(cli, board, tmp_path):
    (tmp_path / "mine.py").write_text(board_file(3.0))
    outcome = cli("firmware", "install", "--port", board.port, "--board", tmp_path / "mine.py")
    assert "a new board file: duty budget 3," in outcome.out


def test_a_board_file_with_a_typing_error_leaves_the_board_alone(cli, tmp_path):
    (tmp_path / "mine.py").write_text("LEDS = (0, 1\n")
    with Rig() as rig:
        port = rig.board.port
        outcome = cli("firmware", "install", "--port", port, "--board", tmp_path / "mine.py")
        assert "mine.py is not a board file" in outcome.err
        assert rig.connect().info.duty_budget == 8


def test_a_board_that_a_station_is_using_is_left_alone(cli):
    with Rig() as rig:
        controller = rig.connect()
        assert "no other program" in cli("firmware", "install", "--port", rig.board.port).err
        assert controller.read_inputs().sensor_edges == 0


def test_a_port_without_micropython_is_named(cli, monkeypatch):
    monkeypatch.setattr(firmware, "PATIENCE_S", 0.1)
    cable, terminal = os.openpty()
    outcome = cli("firmware", "install", "--port", os.ttyname(terminal))
    os.close(cable)
    os.close(terminal)
    assert outcome.code == 1
    assert "no MicroPython prompt" in outcome.err
