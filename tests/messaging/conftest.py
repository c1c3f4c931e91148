from contextlib import ExitStack
from itertools import count

import paho.mqtt.client as paho
import pytest

from spectragate.messaging import connection, feed
from tests.messaging.stand_in import StandIn
from tests.rig.mosquitto import Mosquitto, Subscriber


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_S", 0.05)
    monkeypatch.setattr(feed, "RETRY_S", 0.05)


@pytest.fixture
def only_mqtt311(monkeypatch):
    """Mosquitto cannot be made to refuse MQTT 5, so the station does not offer it."""
    monkeypatch.setattr(connection, "PROTOCOLS", (paho.MQTTv311,))


@pytest.fixture
def enter():
    """Keep a context manager open until the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start_broker(tmp_path, enter):
    number = count()
    return lambda **options: enter(Mosquitto(tmp_path / f"broker{next(number)}", **options))


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def subscriber(broker, enter):
    return enter(Subscriber(broker))


@pytest.fixture
def station(tmp_path, enter):
    station = StandIn(tmp_path)
    enter(station.journal)
    return station
