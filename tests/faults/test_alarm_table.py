import ast
import re
from pathlib import Path

import spectragate
from spectragate.station.loop.line import LOST

RAISERS = {"Alarm", "alarm", "_alarm", "NotReadyError", "blaming", "_graded"}
HANDED_ON = {"code", "alarm.code", "obstacle.code", "LOST[device]"}


def codes_in(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [code, *_]) if name in RAISERS:
                if ast.unparse(code) not in HANDED_ON:
                    yield ast.literal_eval(code)  # which fails on a code that it cannot follow
            case ast.For(ast.Name("code"), ast.Tuple() as codes):
                yield from ast.literal_eval(codes)


def test_the_table_has_a_cause_and_a_remedy_for_every_alarm_and_for_no_other():
    sources = Path(spectragate.__file__).parent.rglob("*.py")
    raised = {code for path in sources for code in codes_in(ast.parse(path.read_bytes()))}
    page = Path(__file__).parents[2] / "docs/alarms.md"
    row = r"^\| `(\w+)` \| (?:stops|voids|tells)[^|]* \| \S[^|]+ \| \S[^|]+ \|$"
    assert sorted(re.findall(row, page.read_text(), re.M)) == sorted(raised | {*LOST.values()})
