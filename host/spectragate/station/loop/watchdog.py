"""Telling systemd that the daemon is ready, what state it is in, and that it still turns."""

import os
import socket
import time
from contextlib import suppress

from spectragate.station.station import Station

_FEED_S = 1.0


def notify_systemd(station: Station) -> None:
    """It does nothing unless systemd has started this process and asks to be told.

    The watchdog is fed whenever the station listens to its devices. The measuring loop does so on
    every turn, and so does a long operation, but no other thread: a loop that hangs starves it.
    """
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    address = "\0" + address[1:] if address.startswith("@") else address
    told, fed_s = "starting", 0.0

    def send(message: str) -> None:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(message.encode(), socket.MSG_DONTWAIT, address)

    def tell_state() -> None:
        nonlocal told
        if (state := station.reporter.status.state) != told:
            told = state
            send(f"{'STOPPING' if state == 'stopped' else 'READY'}=1\nSTATUS={state}")

    def feed() -> None:
        nonlocal fed_s
        if time.monotonic() >= fed_s + _FEED_S:
            fed_s = time.monotonic()
            send("WATCHDOG=1")

    station.reporter.watch(tell_state)
    station.head.on_listen = feed
