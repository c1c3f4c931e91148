"""Powers the simulated board on."""

import sys

from .modules import modules
from .usb import Usb
from .world import Reset, World


def boot(cable: int, reports: int, now_us: int, wrap_us: int) -> None:
    """Run main.py from the search path, and again after each reset."""
    world = World(Usb(cable), reports, now_us)
    sys.modules.update(modules(world, wrap_us))  # type: ignore[arg-type]
    while True:
        try:
            __import__("main")
        except Reset:
            sys.modules.pop("main", None)
            world.usb.received = world.usb.unsent = b""
        else:
            world.sleep(1)  # which reports the pins
            return  # to the REPL, which is not simulated
