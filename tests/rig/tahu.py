"""Eclipse Tahu's Sparkplug codec, and a host application that sees through it alone."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.rig.mosquitto import Subscriber
from tests.rig.support import program, wait_for

_TOOLS = Path(__file__).parents[2] / ".tools" / "node"
_CODEC = """
const codec = require("sparkplug-payload").get("spBv1.0");
const plain = (_, value) => (value?.toNumber ? value.toNumber() : value);
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const asked = JSON.parse(line);
  const answer = typeof asked === "string"
    ? codec.decodePayload(Buffer.from(asked, "hex"))
    : Buffer.from(codec.encodePayload(asked)).toString("hex");
  console.log(JSON.stringify(answer, plain));
});
"""


def node_script(package, script):
    """Start a script that needs an npm package. Skips the test where that is not installed."""
    if not (_TOOLS / "node_modules" / package).is_dir():
        pytest.skip(f"{package} is not installed; .ci/run shows how")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([program("node"), "-e", script], cwd=_TOOLS, encoding="utf-8", **pipes)


class Tahu:
    def __enter__(self):
        self._process = node_script("sparkplug-payload", _CODEC)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def decode(self, payload):
        return self._ask(payload.hex())

    def encode(self, payload):
        return bytes.fromhex(self._ask(payload))

    def _ask(self, question):
        print(json.dumps(question), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@dataclass
class Said:
    kind: str
    qos: int
    payload: dict

    def __getitem__(self, name):
        return self.values[name]

    @property
    def values(self):
        return {metric["name"]: metric["value"] for metric in self.payload["metrics"]}

    @property
    def historical(self):
        (historical,) = {metric.get("isHistorical", False) for metric in self.payload["metrics"]}
        return historical


class Host(Subscriber):
    """Listens to the node `line1` of the default group."""

    def __init__(self, broker, tahu):
        super().__init__(broker, "spBv1.0/Spectragate/+/line1")
        self._tahu, self._said = tahu, []

    def said(self, kind=None):
        for message in self.messages[len(self._said) :]:
            payload = {} if "NCMD" in message.topic else self._tahu.decode(message.payload)
            self._said.append(Said(message.topic.split("/")[2], message.qos, payload))
        return [said for said in self._said if said.kind == (kind or said.kind) != "NCMD"]

    def expect(self, kind, count=1):
        wait_for(lambda: len(self.said(kind)) >= count)
        return self.said(kind)[count - 1]

    def parts(self, count):
        """The data messages of measurements, once there are so many."""

        def parts():
            return [said for said in self.said("NDATA") if "measurement/seq" in said.values]

        wait_for(lambda: len(parts()) >= count)
        return parts()

    def tags(self):
        """What a display would show now."""
        live = [said for said in self.said() if not said.historical]
        return {name: value for said in live for name, value in said.values.items()}

    def command(self, name, value):
        metrics = [{"name": name, "type": "Boolean", "value": value}]
        payload = self._tahu.encode({"timestamp": 1, "metrics": metrics})
        self.publish("spBv1.0/Spectragate/NCMD/line1", payload)

    def state(self, online, timestamp, name="scada"):
        state = {"online": online, "timestamp": timestamp}
        self.publish(f"spBv1.0/STATE/{name}", state, retain=True)
