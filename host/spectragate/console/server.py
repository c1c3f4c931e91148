"""Serving the console on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from spectragate.console.access import AccessGuard
from spectragate.console.routes import application
from spectragate.contract.alarms import AlarmCode
from spectragate.contract.console import ConsoleSettings
from spectragate.errors import InputError
from spectragate.station.api import StationApi

_MOST_CONNECTIONS = 128
_FAREWELL_S = 1
_RETRY_S = 1.0


@contextmanager
def serve_console(settings: ConsoleSettings, api: StationApi) -> Iterator[str]:
    """Serve the console, and yield the page's address.

    While that address cannot be had, an alarm says so and it is tried again. The line goes on.
    """
    host, port = settings.place()
    actors, hosts = settings.actors(api.folder.root), [host, socket.gethostname(), *settings.hosts]
    config = _configure(AccessGuard(application(api), actors, hosts), settings, api)
    server, stopping = uvicorn.Server(config), threading.Event()

    def run(listener: socket.socket | None) -> None:
        while listener is None:
            if stopping.wait(_RETRY_S):
                return
            listener = _listen(host, port, api)
        with listener, asyncio.Runner(loop_factory=api.view.new_event_loop) as runner:
            runner.run(server.serve([listener]))

    listener = _listen(host, port, api)
    url = _url(config, *(listener.getsockname()[:2] if listener else (host, port)))
    thread = threading.Thread(target=run, args=[listener], name="console", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        stopping.set()
        thread.join(2 * _FAREWELL_S)


def _configure(app: AccessGuard, settings: ConsoleSettings, api: StationApi) -> uvicorn.Config:
    certificate, key = (
        name and str(api.folder.root / name) for name in (settings.cert_file, settings.key_file)
    )
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_FAREWELL_S,
        ssl_certfile=certificate,
        ssl_keyfile=key,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"cannot use `console.cert_file` and `key_file`: {error}") from error
    return config


def _listen(host: str, port: int, api: StationApi) -> socket.socket | None:
    listener, trouble = None, None
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        trouble = (
            f"the console and the metrics cannot listen: {error.strerror}; free that address, or "
            "set another as `console.address`"
        )
    api.alarm(AlarmCode.CONSOLE_UNAVAILABLE, trouble)
    return listener


def _url(config: uvicorn.Config, host: str, port: int) -> str:
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return (
        f"{'https' if config.is_ssl else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
    )
