"""This middleware limits each request's body, adds security headers, and counts the replies."""

from fastapi.responses import JSONResponse
from prometheus_client import Counter
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from epivox.messages import MAX_UPLOAD_BYTES

_LARGE = {"/v1/screenings": MAX_UPLOAD_BYTES, "/v1/lab": 16 * 2**20}
"""Only these routes take large bodies, because they check the token before they read."""
_SMALL_BYTES = 64 * 2**10

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
}
REPLIES = Counter("epivox_http_replies", "Replies of this process.", ["status"])


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                REPLIES.labels(message["status"]).inc()
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        limit = _LARGE.get(scope["path"], _SMALL_BYTES)
        app: ASGIApp = RequestBodyLimitMiddleware(self._app, limit)
        if int(Headers(scope=scope).get("content-length", 0)) > limit:
            app = JSONResponse({"detail": f"the body is larger than {limit:,} bytes"}, 413)
        return await app(scope, receive, reply)
