"""Acknowledgement, restarts, the watchdog and word order. Both servers share this code."""

import math
import shutil
import socket
import struct
import threading
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from spectragate.contract.commands import Pause, Resume, Teach
from spectragate.contract.plc import ModbusSettings
from spectragate.plc import commands, stored
from spectragate.plc.serving import serve_plc
from spectragate.station import view
from spectragate.station.journal import MEASUREMENTS
from spectragate.station.store.folder import Folder
from tests.plc.example import ExampleProgram
from tests.rig.bench import commissioned, running
from tests.rig.plc import (
    NEXT_PART,
    OUTCOME,
    PAUSE,
    RESET_OVERRUN,
    RESUME,
    SKIP_RESULTS,
    START_LOT,
    TRIGGER,
    Mbpoll,
    ModbusSocket,
    connect,
    reserved_address,
)
from tests.rig.support import no_room, wait_for

QUEUE = "LastPart/Seq", "LastPart/Verdict", "Results/Waiting", "Results/Overrun"


@pytest.fixture(scope="module")
def _bench(tmp_path_factory):
    with running(commissioned(tmp_path_factory.mktemp("handshakes"))) as bench:
        bench.perform(Teach(in_view=True, name="Carrot"))
        bench.good = bench.measure("Carrot")
        yield bench


@pytest.fixture
def bench(_bench):
    shutil.rmtree(_bench.station.folder.state / "plc", ignore_errors=True)
    _bench.perform(Resume())
    return _bench


@contextmanager
def served(bench, **settings):
    """A server of its own, which knows only what is on the disk, as after a restart."""
    with reserved_address() as address:
        modbus = ModbusSettings(address, role="operator", **settings)
        with serve_plc(modbus, None, bench.station.api), ModbusSocket(address) as plc:
            plc.address = address
            yield plc
    for code in list(bench.alarms):
        bench.station.api.alarm(code, None)


def commit(bench, count, **fields):
    """Good parts, as fast as the journal takes them. Gives the first one's `seq`."""
    parts = bench.journal.append([(replace(bench.good, **fields), None)] * count)
    bench.station.reporter.committed(parts)
    return parts[0].seq


def acknowledge(plc, seq):
    plc.write({"Control/AckSeq": seq})
    return plc.read(*QUEUE)


def test_results_wait_in_order_and_only_the_one_shown_can_be_acknowledged(bench):
    with served(bench, acknowledge=True) as plc:
        assert plc.read(*QUEUE)[1:] == [0, 0, 0]  # it is not owed the journal's past
        first = commit(bench, 3)
        plc.wait("Results/Waiting", 3)
        assert acknowledge(plc, first + 1) == [first, 1, 3, 0]
        assert acknowledge(plc, first) == acknowledge(plc, first) == [first + 1, 1, 2, 0]
        assert acknowledge(plc, first + 1) == [first + 2, 1, 1, 0]
        assert acknowledge(plc, first + 2) == [first + 2, 0, 0, 0]


def test_after_a_restart_results_still_wait_but_none_is_a_fresh_pass(bench):
    with served(bench, acknowledge=True) as plc:
        plc.wait("LastPart/Seq", first := commit(bench, 2))
        acknowledge(plc, first)
    with served(bench, acknowledge=True) as plc:
        assert (plc.read(*QUEUE), plc["LastPart/RecordedVerdict"]) == ([first + 1, 0, 1, 0], 1)
        assert (plc.read_words(1002, 2)) == [0, 1]
        commit(bench, 1)
        assert acknowledge(plc, first + 1) == [first + 2, 1, 1, 0]
    with served(bench) as plc:
        assert plc.read(*QUEUE) == [first + 2, 0, 0, 0]


def test_an_overrun_is_signalled_until_it_is_reset_and_gives_up_no_result(bench):
    with served(bench, acknowledge=True, max_waiting=2) as plc:
        first = commit(bench, 3)
        plc.wait("Alarms", [602, *[0] * 7])
        assert plc.read(*QUEUE) == [first, 0, 3, 1]
        assert acknowledge(plc, first) == [first + 1, 1, 2, 1]
        assert plc.command(SKIP_RESULTS) == plc.command(RESET_OVERRUN) == 0
        assert plc.read(*QUEUE) == [first + 2, 0, 0, 0]
        plc.wait("AlarmCount", 0)


def test_results_that_left_the_journal_before_their_turn_are_counted(bench):
    with served(bench, acknowledge=True):
        first = commit(bench, 4)
    bench.journal.remove_up_to(MEASUREMENTS, first + 1)
    with served(bench, acknowledge=True) as plc:
        assert plc.read(*QUEUE, "Results/Lost") == [first + 2, 0, 2, 1, 2]


def test_a_result_is_read_whole_while_others_replace_it(bench):
    def produce():
        for _ in range(100):
            commit(bench, 1, part=str(bench.journal.last() + 1))

    commit(bench, 1, part=str(last := bench.journal.last() + 1))
    with served(bench) as plc:
        (producer := threading.Thread(target=produce)).start()
        seq = 0
        while seq < last + 100:
            seq, number, text = plc.read("LastPart/Seq", "LastPart/PartNumber", "LastPart/PartId")
            assert seq == number == int(text) <= bench.journal.last()
        producer.join()


def test_a_command_does_not_run_again_after_a_restart(bench):
    before = len(bench.events("resumed"))
    for _ in range(2):
        with served(bench) as plc:
            assert plc.command(RESUME, 32767) == 0
            assert plc["Command/NextId"] == 1
    assert len(bench.events("resumed")) == before + 1


def test_a_command_that_a_restart_cut_short_has_failed_and_stays_so(bench):
    entered, release = threading.Event(), threading.Event()
    bench.station.supervisor.defer(lambda: (entered.set(), release.wait()))
    entered.wait()
    with served(bench) as plc:
        plc.give(PAUSE, 5)
        assert plc.read(*OUTCOME) == [5, 1, 0, 0, 0]
        wait_for(lambda: bench.station.supervisor.waiting)
    release.set()
    with served(bench) as plc:
        assert plc.command(PAUSE, 5) == 6
    assert not bench.status.paused


def test_with_damaged_files_no_command_runs_twice_and_the_plc_is_told(bench):
    with served(bench, acknowledge=True) as plc:
        assert plc.command(RESUME, 40) == 0
    for file in (bench.station.folder.state / "plc").iterdir():
        file.write_bytes(file.read_bytes().replace(b"PLC", b"PLD"))
    with served(bench, acknowledge=True) as plc:
        assert (plc.command(RESUME, 40), plc["Results/Overrun"]) == (6, 1)
        assert plc.command(RESUME) == 0


def test_after_a_restore_no_command_runs_again_and_no_result_is_missed(bench, cli, tmp_path):
    program, file = ExampleProgram(), tmp_path / "backup.zip"
    with served(bench, acknowledge=True) as plc:
        assert plc.command(RESUME) == 0
        commit(bench, 1, part="1")
        cli("backup", bench.station.folder.root, "-o", file)
        seq = commit(bench, 1, part="2")
        take_all(program, plc)
        assert plc.command(PAUSE, 2) == 0
    cli("restore", file, new := tmp_path / "new")
    with running(Folder(new)) as restored:
        restored.wait_until("ready")
        restored.good = bench.good
        with served(restored, acknowledge=True):
            pass  # a start that no PLC sees changes nothing
        with served(restored, acknowledge=True) as plc:
            assert (plc.command(PAUSE, 2), plc["Results/Overrun"]) == (6, 1)
            assert "from a backup" in restored.events("command_refused")[-1].message
            assert plc["Results/Waiting"] == 1  # as it did in the backup
            assert plc.command(SKIP_RESULTS) == plc.command(RESET_OVERRUN) == 0
            assert commit(restored, 1, part="3") == seq
            take_all(program, plc)  # it is still acknowledging the other part with this number
        with served(restored, acknowledge=True) as plc:
            assert (plc.command(RESUME), plc["Results/Overrun"]) == (0, 0)
        assert not restored.events("paused")
    assert program.sorted == [(1, True), (2, True), (3, True)]


@contextmanager
def forgotten(bench, name):
    """What a server stores meanwhile is lost, as by a power cut or with an old disk image."""
    earlier = (file := bench.station.folder.state / "plc" / name).read_bytes()
    yield
    file.write_bytes(earlier)


def take_all(program, plc):
    """Scan until nothing waits. A write brings what the server shows up to date."""
    wait_for(lambda: program.scan(plc) or not plc["Results/Waiting"])


def test_an_id_beyond_the_next_shows_that_the_folder_has_gone_back(bench):
    with served(bench) as plc:
        assert plc.command(RESUME) == 0
        with forgotten(bench, "modbus-command.json"):
            assert plc.command(RESUME) == plc.command(PAUSE) == 0
    bench.perform(Resume())
    with served(bench) as plc:
        assert (plc.command(PAUSE, 3), bench.status.paused) == (6, False)
        assert plc.command(RESUME, 10) == 0


def test_the_manuals_example_takes_no_result_twice_after_a_power_cut(bench):
    program = ExampleProgram()
    with served(bench, acknowledge=True) as plc, forgotten(bench, "modbus-results.json"):
        for number in "123":
            commit(bench, 1, part=number)
        take_all(program, plc)
    with served(bench, acknowledge=True) as plc:
        commit(bench, 1, part="4")
        take_all(program, plc)
    assert program.sorted == [(1, True), (2, True), (3, True), (4, True)]


def test_the_manuals_example_waits_for_the_connection_before_a_changeover(bench):
    (program := ExampleProgram(StartChangeover=True, Recipe=9)).scan()
    with served(bench) as plc:
        wait_for(lambda: program.scan(plc) or program.variables["ChangeoverError"])
    assert (program.variables["ChangeoverError"], program.variables["Out"].CommandId) == (3, 0)


def test_a_plc_may_clear_the_code_of_a_command_that_it_has_given(bench):
    with served(bench) as plc:
        assert plc.command(RESUME, 1) == plc.command(0, 1) == 0
        assert plc.command(0, 2) == 1


def test_an_id_whose_part_goes_by_while_it_is_stored_goes_to_no_other(bench, monkeypatch):
    def slow_disk(*arguments, sync, write=stored.overwrite):
        if sync:
            bench.measure("Carrot")
        write(*arguments, sync=sync)

    with served(bench) as plc:
        monkeypatch.setattr(stored, "overwrite", slow_disk)
        assert plc.command(NEXT_PART, PartId="Q1") == 4
        assert "a part went by" in plc["Command/Message"]
    assert bench.measure("Carrot").part == "Carrot"


def test_a_plc_sees_the_ids_that_wait_and_those_that_someone_else_has_dropped(bench):
    with served(bench) as plc:
        before = plc["PartIds/Dropped"]
        for number in 21, 22:
            assert plc.command(NEXT_PART, PartNumber=number) == 0
        assert plc["PartIds/Waiting"] == 2
        bench.perform(Pause())
        plc.wait("PartIds/Dropped", before + 2)
        assert plc["PartIds/Waiting"] == 0


def test_a_trigger_is_done_only_when_its_own_result_shows(bench, monkeypatch):
    with served(bench) as plc:
        for number in 1, 2, 3:
            assert plc.command(TRIGGER, PartNumber=number) == 0
            assert plc["LastPart/PartNumber"] == number
        monkeypatch.setattr(commands, "RESULT_PATIENCE_S", 0.1)
        controller = bench.station.instrument.head.controller
        monkeypatch.setattr(controller, "fire", lambda: commit(bench, 1) and 0)  # another's result
        assert plc.command(TRIGGER) == 8


def test_only_a_pause_runs_if_its_id_cannot_be_stored(bench, monkeypatch):
    monkeypatch.setattr(stored, "overwrite", lambda *_, **__: no_room())
    with served(bench) as plc:
        assert (plc.command(TRIGGER), plc.command(PAUSE), plc["State"]) == (7, 0, 4)


def test_the_watchdog_pauses_the_line_and_only_a_command_resumes_it(bench):
    def beat():
        plc.write({"Control/Heartbeat": plc["Control/Heartbeat"] + 1})
        return plc["AlarmCount"] == 0

    with served(bench, watchdog_s=0.5) as plc:
        wait_for(lambda: plc.write({"Control/Heartbeat": 9}) or plc["State"] == 4)
        assert (plc["Alarms"][0], bench.events("paused")[-1].actor) == (603, "watchdog")
        assert plc.command(RESUME) == 4
        assert "heartbeat stands still" in plc["Command/Message"]
        wait_for(beat)
        assert plc["State"] == 4
        wait_for(lambda: beat() and plc.command(RESUME) == 0)


def test_a_name_with_a_strings_header_is_refused_in_plain_words(bench):
    with served(bench) as plc:
        assert plc.command(START_LOT, Lot="\x14\x044711") == 2
        assert "`lot`: it holds a control character" in plc["Command/Message"]


def test_a_loop_that_stands_still_is_a_fault_and_no_pass(bench, monkeypatch):
    with served(bench) as plc:
        commit(bench, 1)
        plc.wait("LastPart/Verdict", 1)
        monkeypatch.setattr(view, "STALLED_S", -1)
        plc.wait("State", 6)
        assert plc["LastPart/Verdict"] == 0


def test_no_read_has_a_pass_beside_a_state_that_is_not_ready(bench, monkeypatch):
    with served(bench) as plc:
        commit(bench, 1)
        plc.wait("LastPart/Verdict", 1)
        busy = replace(bench.status, state="busy")  # the station has yet to tell its watchers
        monkeypatch.setattr(bench.station.api, "status", lambda: busy)
        plc.write({"Control/Heartbeat": 1})
        assert plc.read("State", "LastPart/Verdict") == [3, 0]


def test_word_order_and_text_order_are_settings(bench):
    with served(bench, word_order="low-first", text_order="low-first") as plc:
        mbpoll = Mbpoll(plc.address)  # it takes the low word first unless it is told otherwise
        assert mbpoll.run("-t", "3:int", "-r", 400) == ["123456789"]
        assert mbpoll.run("-t", "3:float", "-r", 402) == ["1234.5"]
        assert plc["Test/Text"] == "BADC"
        mbpoll.run("-t", "4:float", "-r", 516, values=[1.5])
        for register, word in {510: NEXT_PART, 514: 1, 556: 0x3751, 588: 1}.items():
            mbpoll.write_words(register, [word])
        plc.wait("Command/Done", 1)
    part = bench.measure("Carrot")
    assert (part.part, part.height_mm) == ("Q7", 1.5)


def test_a_value_that_does_not_fit_or_cannot_be_read_is_not_taken_for_another(bench):
    with served(bench) as plc:
        plc.wait("LastPart/Seq", commit(bench, 1, part="ü" * 40))
        assert plc["LastPart/PartId"] == "ü" * 30 + "..."
        assert plc.command(NEXT_PART, PartId="Tür".encode("latin-1"), PartNumber=3) == 2
        assert plc.command(NEXT_PART, PartNumber=3, HasHeight=True, HeightMm=math.nan) == 2
        (swapped,) = struct.unpack(">f", bytes.fromhex("000041b8"))  # 23.0, low word first
        assert plc.command(TRIGGER, HasTemperature=True, TemperatureC=swapped) == 2
        plc.wait("LastPart/Seq", commit(bench, 1, part="007"))
        assert plc["LastPart/PartNumber"] == 0


def test_a_port_that_is_taken_raises_an_alarm_and_is_tried_again(bench):
    with reserved_address() as address, socket_on(address) as other:
        with serve_plc(ModbusSettings(address), None, bench.station.api):
            assert "modbus_unavailable" in bench.alarms
            other.close()
            bench.wait(lambda: not bench.alarms)
            assert Mbpoll(address)["MapVersion"] == 1
        with pytest.raises(ConnectionRefusedError):
            connect(address)


def socket_on(address):
    return socket.create_server(("127.0.0.1", int(address.split(":")[1])))
