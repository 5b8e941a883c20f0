"""This module limits connections, which a client can open before it has shown any token.

It extends uvicorn, whose options have no timeout for a stalled request and never refuse a socket.
"""

import asyncio

import h11
from fastapi.responses import JSONResponse
from uvicorn.protocols.http.h11_impl import H11Protocol

from epivox.web.guard import REPLIES

_STALLED_S = 20
_LEAST_BYTES = 2048
"""A body that grows by less in that time has stalled."""


class Connection(H11Protocol):
    """A connection past the limit is answered with 503, and past twice the limit it is closed."""

    limit = 1000

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._body_bytes = 0
        if len(self.connections) > 2 * self.limit:
            transport.abort()
        elif len(self.connections) > self.limit:
            REPLIES.labels(503).inc()
            detail = f"the server has {self.limit} connections already; try again"
            headers = {"Retry-After": "2", "Connection": "close"}
            self.app = JSONResponse({"detail": detail}, 503, headers)
            self.ws_protocol_class = None
        self._watch(self, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self.cycle and not self.cycle.response_complete:
            self._body_bytes += len(data)
        super().data_received(data)

    def _watch(self, cycle: object, body_bytes: int) -> None:
        """Close the connection if it owes a request or a body, and has stalled since last time."""
        owes = self.conn.their_state in (h11.IDLE, h11.SEND_BODY) and not self.flow.read_paused
        if self not in self.connections:  # it has become a WebSocket
            return
        if owes and self.cycle is cycle and self._body_bytes - body_bytes < _LEAST_BYTES:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(
                _STALLED_S, self._watch, self.cycle, self._body_bytes
            )
