"""A broker inside this process, for the demo only: it loses messages that a real one keeps."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from amqtt.broker import Broker

_CONFIG = {
    "listeners": {"default": {"type": "external"}},
    "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
}
_MQTT5 = b"\x00\x04MQTT\x05"
_UNSUPPORTED_VERSION = b"\x20\x02\x00\x01"


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Run an MQTT 3.1.1 broker on a free loopback port, and give its URL."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    stop = asyncio.Event()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        broker = runner.run(_start())
        server = runner.run(asyncio.start_server(partial(_greet, broker), "127.0.0.1", 0))
        thread = threading.Thread(target=runner.run, args=[stop.wait()], name="broker", daemon=True)
        thread.start()
        try:
            yield f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            server.close()
            runner.run(broker.shutdown())


async def _start() -> Broker:
    broker = Broker(_CONFIG)
    await broker.start()
    return broker


async def _greet(
    broker: Broker, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Refuse MQTT 5, which amqtt would misread and leave unanswered if it came with a will."""
    with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
        opening = await reader.read(1 << 20)
        if _MQTT5 in opening[:12]:
            writer.write(_UNSUPPORTED_VERSION)
        elif not reader.at_eof():
            reader.feed_data(opening)
            await broker.stream_connected(reader, writer, "default")
