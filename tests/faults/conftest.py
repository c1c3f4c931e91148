import pytest

from tests.rig.plant import Plant


@pytest.fixture
def plant(tmp_path):
    """Its daemon has yet to be started."""
    with Plant(tmp_path) as plant:
        yield plant


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    with Plant(tmp_path_factory.mktemp("plant")) as plant:
        plant.start()
        yield plant


@pytest.fixture
def running(_running):
    """One daemon that outlives each of a module's faults, and measures rightly after it."""
    _running.wait_until("ready")
    _running.forget()
    yield _running
    _running.wait_until("ready")
    assert _running.measure()["verdict"] == "pass"
