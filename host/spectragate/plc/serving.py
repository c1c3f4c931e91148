"""Running both servers on one thread, which keeps out of the way of parts."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Protocol

from spectragate.contract.alarms import AlarmCode
from spectragate.contract.plc import ModbusSettings, OpcUaSettings
from spectragate.plc.image import ProcessImage
from spectragate.plc.listener import PlcListener, log
from spectragate.station.api import StationApi


class _Server(Protocol):
    image: ProcessImage
    listener: PlcListener


@contextmanager
def serve_plc(
    modbus: ModbusSettings | None, opcua: OpcUaSettings | None, api: StationApi
) -> Iterator[None]:
    """Serve those that have settings. A fault in the settings is raised at once."""
    started = Future[Callable[[], object]]()

    async def serve() -> None:
        stopping = asyncio.Event()
        try:
            servers = await _servers(modbus, opcua, api)
            for server in servers:
                await server.image.refresh()
                server.listener.listen()
        except Exception as error:  # noqa: BLE001 (the thread that waits raises it)
            started.set_exception(error)
            return
        running = asyncio.gather(*(_run(server, api) for server in servers))
        started.set_result(partial(asyncio.get_running_loop().call_soon_threadsafe, stopping.set))
        await stopping.wait()
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

    def run() -> None:
        with asyncio.Runner(loop_factory=api.view.new_event_loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=run, name="plc", daemon=True)
    thread.start()
    stop = started.result()
    try:
        yield
    finally:
        stop()
        thread.join()


async def _servers(
    modbus: ModbusSettings | None, opcua: OpcUaSettings | None, api: StationApi
) -> list[_Server]:
    """The servers that have settings. Each one's library is loaded only if it is used."""
    servers: list[_Server] = []
    if modbus is not None:
        from spectragate.plc.modbus import ModbusServer

        servers.append(ModbusServer(modbus, api))
    if opcua is not None:
        from spectragate.plc.opcua.server import OpcUaServer

        servers.append(await OpcUaServer.create(opcua, api))
    return servers


async def _run(server: _Server, api: StationApi) -> None:
    """Run a server.

    If it fails its port is closed, so that no PLC goes on reading its last values.
    """
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(server.image.run())
            tasks.create_task(server.listener.run())
    except Exception as error:  # noqa: BLE001 (the line goes on)
        name = server.listener.name
        log.exception("the %s server failed", name)
        message = f"the server failed with {error!r}; see the log, and restart the station"
        api.alarm(AlarmCode(f"{name}_unavailable"), message)
