"""This module opens a port, and serves an app on it with uvicorn."""

import resource
import signal
import socket
import sys
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from epivox.cli.settings import Settings
from epivox.errors import InputError
from epivox.web.connections import Connection


def listen(host: str, port: int, setting: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen: {error.strerror}; try another {setting}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Listener:
    """A listener opens its port at once, so a link to it works as soon as it is printed."""

    def __init__(self, settings: Settings, default_port: int) -> None:
        host, port = settings.host, default_port if settings.port is None else settings.port
        self._socket = listen(host, port, "--port")
        self._settings, scheme = settings, "https" if settings.tls_certificate else "http"
        address = f"[{host}]" if ":" in host else host
        self.url = f"{scheme}://{address}:{self._socket.getsockname()[1]}"

    def serve(self, app: FastAPI) -> None:
        """Serve until SIGTERM or Ctrl-C, then finish the requests under way and exit with 0."""
        settings = self._settings
        Connection.limit = settings.max_connections + settings.max_calls
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # the usual 1,024 files are fewer than the connections
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))
        for stop in signal.SIGINT, signal.SIGTERM:  # uvicorn raises it again once it has stopped
            signal.signal(stop, lambda *_: sys.exit())
        config = uvicorn.Config(
            app,
            http=Connection,
            log_config=None,
            access_log=False,  # it would tie callers' addresses to their screenings
            server_header=False,
            ssl_certfile=settings.tls_certificate,
            ssl_keyfile=settings.tls_key,
            timeout_graceful_shutdown=15,
            ws_max_size=2**18,
            ws_per_message_deflate=False,  # audio hardly shrinks, and each call would pay for it
        )
        uvicorn.Server(config).run([self._socket])
