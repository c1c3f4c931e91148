import pytest

from tests.rig.controller import Rig


@pytest.fixture
def rig():
    with Rig() as rig:
        yield rig
