"""A GenICam camera for tests: a real GenTL producer in C, with the camera played in Python."""

from tests.rig.gentl.camera import RigCamera

__all__ = ["RigCamera"]
