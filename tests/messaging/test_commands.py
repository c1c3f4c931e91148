import json
from concurrent.futures import Future

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spectragate.errors import InputError
from spectragate.messaging.commands import Commands
from spectragate.messaging.session import Message

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
OBJECTS = st.fixed_dictionaries({"id": VALUES}, optional={"job": VALUES})


class Desk:
    """Commands, in front of an operation that succeeds at once unless told otherwise."""

    def __init__(self, conclude=lambda future: future.set_result(None)):
        self.ran = []
        self._conclude = conclude
        self._commands = Commands("line1", self._submit, lambda: None)

    def ask(self, content, name="pause", retained=False):
        payload = content if isinstance(content, bytes) else json.dumps(content).encode()
        self._commands.receive(Message(f"spectragate/line1/command/{name}", payload, retained))
        return [json.loads(reply) for reply in self._commands.replies()]

    def _submit(self, name, arguments):
        self.ran.append((name, arguments))
        self._conclude(future := Future())
        return future


@given(st.binary() | VALUES | OBJECTS)
@example(b'{"id": "\xff"}')
@example(b'{"id": "\\ud800"}')
@example(b'{"id": "a", "x": 1e999}')
@example(b'{"id": ' + b"9" * 5000 + b"}")
@example(b'{"id": "a", "x": ' + b"[" * 30_000 + b"]" * 30_000 + b"}")
def test_any_payload_gets_one_reply_that_tells_whether_it_ran(content):
    desk = Desk()
    [reply] = desk.ask(content)
    assert reply["ok"] == bool(desk.ran) == (reply["error"] is None)
    assert isinstance(reply["id"], str | None)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy"), st.booleans())))
def test_each_id_runs_once_and_retained_commands_never(arrivals):
    desk, expected = Desk(), {}
    for command_id, name, retained in arrivals:
        replies = desk.ask({"id": command_id, "tag": command_id}, name, retained)
        oks = [] if retained else [expected.setdefault(command_id, name) == name]
        assert [reply["ok"] for reply in replies] == oks
    assert desk.ran == [(name, {"tag": tag}) for tag, name in expected.items()]


@pytest.mark.parametrize(
    ("content", "cause"),
    [({"job": "navy"}, "`id`"), (b"pause", "JSON"), ({"id": "a", "x": "x" * 70_000}, "65536")],
)
def test_a_malformed_command_is_told_why(content, cause):
    assert cause in Desk().ask(content)[0]["error"]


@pytest.mark.parametrize(
    ("conclude", "error"),
    [
        (lambda future: future.set_exception(InputError("no such job")), "no such job"),
        (lambda future: future.set_exception(KeyError("internal")), "the station's log"),
        (lambda future: future.set_result(object()), "the station's log"),
        (lambda future: future.cancel(), "the station's log"),
        (lambda _: 1 / 0, "the station's log"),
    ],
)
def test_an_operation_that_fails_is_answered(conclude, error):
    [reply] = Desk(conclude).ask({"id": 7})
    assert (reply["id"], reply["ok"]) == ("7", False)
    assert error in reply["error"]


def test_a_flood_is_refused_and_not_queued():
    desk = Desk(lambda _: None)
    replies = [reply for number in range(100) for reply in desk.ask({"id": number})]
    assert (len(desk.ran), len(replies)) == (64, 36)
