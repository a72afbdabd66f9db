"""Listening, and stopping in good order."""

import errno
import ipaddress
import signal
import socket
import threading
from collections.abc import Callable, Collection

import uvicorn
from fastapi import FastAPI

from handrail.rules.errors import SetupFailure

_GRACE = 1
_KEEP_ALIVE = 100
"""Seconds. It outlasts what clients and proxies keep, so that none sends on a connection just as it is closed."""


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise SetupFailure(f"Port {port} on {host} is already in use. Choose another with --port.") from error
        raise SetupFailure(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from error
    # Connections inherit this. Without it a response's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """The URL at which this machine reaches it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def hosts(listener: socket.socket, allowed: Collection[str]) -> set[str] | None:
    """The names to answer to, or None for any. On loopback, another name is a web page that rebinds its DNS."""
    bound = listener.getsockname()[0]
    if allowed or ipaddress.ip_address(bound).is_loopback:
        return {"localhost", "127.0.0.1", "::1", bound, *allowed}
    return None


class Server(uvicorn.Server):
    """Serves until a signal comes or `must_stop` says so."""

    def __init__(self, app: FastAPI, must_stop: Callable[[], object] = bool) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_graceful_shutdown=_GRACE,
        )
        super().__init__(config)
        self._watcher, self._must_stop = app.state.watcher, must_stop

    def take_signals(self) -> None:
        """uvicorn raises a signal again once it has stopped, which by default would kill the worker undrained."""

        def stop(*_: object) -> None:
            self.should_exit = True

        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, stop)
            signal.signal(signal.SIGINT, stop)

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or bool(self._must_stop())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._watcher.close()
        await super().shutdown(sockets)
