"""The cluster of deploy/nats on loopback, and a subscriber with a persistent session on it."""

import json
import os
import re
import shutil
import subprocess
import threading
from itertools import cycle
from pathlib import Path

import paho.mqtt.client as paho

from tests.rig.mosquitto import free_port, make_certificates
from tests.rig.support import program, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy" / "nats"
PASSWORD = "only for tests"


class Cluster:
    """A context manager. Each of `stations` gets the login that users.conf gives `line1`."""

    def __init__(self, folder, stations=("line1",)):
        self.folder = folder
        self.tls = make_certificates(folder)
        self.processes = []
        (folder / "password").write_text(PASSWORD)
        users = (DEPLOY / "users.conf").read_text()
        (line1,) = re.findall(r'    \{\n      user: "line1".*?\n    \}\n', users, re.DOTALL)
        self._users = users.replace(line1, "".join(line1.replace("line1", s) for s in stations))

    def __enter__(self):
        try:
            # Another test may take a port between its being found free and being used.
            while not self._launch():
                self.__exit__()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in range(len(self.processes)):
            self.kill(node)

    def settings(self, user, first=0):
        """The `[mqtt]` table of a client that tries one node first."""
        ports = self.ports[first:] + self.ports[:first]
        return {
            "broker": tuple(f"mqtts://127.0.0.1:{port}" for port in ports),
            "username": user,
            "password_file": str(self.folder / "password"),
            "ca_file": str(self.tls / "ca.crt"),
        }

    def kill(self, node):
        self.processes[node].kill()
        self.processes[node].wait()

    def log(self, node):
        return (self.folder / f"nats{node}" / "log").read_text()

    def _launch(self):
        self.ports, routes = [free_port() for _ in range(3)], [free_port() for _ in range(3)]
        self.processes = [self._start(node, routes) for node in range(3)]

        def ended():
            return [node for node in range(3) if self.processes[node].poll() is not None]

        wait_for(lambda: ended() or any("new metadata leader" in self.log(n) for n in range(3)))
        assert all("already in use" in self.log(node) for node in ended()), self.log(ended()[0])
        return not ended()

    def _start(self, node, routes):
        home = self.folder / f"nats{node}"
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(DEPLOY, home)
        here = {
            "NAME": home.name,
            "ROUTES": [f"nats://127.0.0.1:{port}" for port in routes],
            "MQTT_LISTEN": f"127.0.0.1:{self.ports[node]}",
            "CLUSTER_LISTEN": f"127.0.0.1:{routes[node]}",
            "STORE": str(home),
            "CERTIFICATE": str(self.tls / "server.crt"),
            "KEY": str(self.tls / "server.key"),
            "AUTHORITY": str(self.tls / "ca.crt"),
        }
        keys = re.findall(r"^(\w+):", (DEPLOY / "node.conf").read_text(), re.MULTILINE)
        (home / "node.conf").write_text("".join(f"{k}: {json.dumps(here[k])}\n" for k in keys))
        (home / "users.conf").write_text(self._users)
        passwords = dict.fromkeys(re.findall(r"\w+_PASSWORD", self._users), json.dumps(PASSWORD))
        with (home / "log").open("w") as log:
            command = [program("nats-server"), "-c", home / "nats-server.conf"]
            return subprocess.Popen(command, stderr=log, env=os.environ | passwords)


class Historian:
    """Bare paho with a persistent session, which goes to the next node when it loses one."""

    def __init__(self, cluster):
        self.heard = []
        self.port = None
        self._cluster = cluster
        self._subscribed, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        wait_for(self._subscribed.is_set)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _run(self):
        for port in cycle(self._cluster.ports):
            self.port = port
            client = paho.Client(paho.CallbackAPIVersion.VERSION2, "historian", clean_session=False)
            client.username_pw_set("viewer", PASSWORD)
            client.tls_set(str(self._cluster.tls / "ca.crt"))
            client.on_connect = lambda client, *_: client.subscribe("spectragate/+/measurement", 1)
            client.on_subscribe = self._on_subscribe
            client.on_message = self._on_message
            try:
                client.connect("127.0.0.1", self.port, keepalive=10)
            except OSError:
                pass
            else:
                while not self._stopping.is_set() and client.loop(0.1) == paho.MQTT_ERR_SUCCESS:
                    pass
                client.disconnect()
            if self._stopping.wait(0.2):
                return

    def _on_subscribe(self, client, _data, _id, reasons, _properties):
        if reasons[0].is_failure:
            client.disconnect()
        else:
            self._subscribed.set()

    def _on_message(self, _client, _data, message):
        measurement = json.loads(message.payload)
        self.heard.append((measurement["station"], measurement["seq"]))
