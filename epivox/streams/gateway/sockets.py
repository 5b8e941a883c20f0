"""These functions open, read and close the gateway's WebSockets."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from anyio import to_thread
from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field

from epivox.errors import InputError, UnavailableError
from epivox.store.records import Device
from epivox.streams.gateway.intake import Intake
from epivox.streams.visit.line import Line
from epivox.surveillance.access import find_grant
from epivox.web import parse_json

log = logging.getLogger(__name__)
T = TypeVar("T", bound=BaseModel)

FIRST_MESSAGE_S = 10
"""A new connection has this long to say who it is."""


class Hello(BaseModel, frozen=True):
    """A client opens a plain WebSocket with this message. Unknown fields are ignored."""

    token: str = Field(repr=False)
    rate_hz: int = Field(8000, ge=8000, le=48000)


class _Control(BaseModel):
    digit: str | None = Field(None, max_length=1)
    event: str | None = None


@asynccontextmanager
async def accept_and_close(socket: WebSocket) -> AsyncIterator[None]:
    """Accept a WebSocket, and close it after the block, with the cause of any refusal."""
    await socket.accept()
    code, reason = 1000, ""
    try:
        yield
    except WebSocketDisconnect:
        return
    except InputError as error:
        code, reason = 1008, str(error)
    except UnavailableError as error:
        log.warning("%s", error)
        code, reason = 1013, "the service is busy or cannot reach its storage; try again"
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(code, reason.encode()[:120].decode(errors="ignore"))


async def read_first_message(socket: WebSocket, model: type[T]) -> T:
    try:
        async with asyncio.timeout(FIRST_MESSAGE_S):
            message = await socket.receive()
    except TimeoutError:
        raise InputError(f"no first message came within {FIRST_MESSAGE_S} s") from None
    if message["type"] != "websocket.receive":
        raise WebSocketDisconnect
    return parse_json(model, message.get("text") or "")


async def authenticate(intake: Intake, hello: Hello) -> Device:
    grant = await to_thread.run_sync(find_grant, intake.store, hello.token)
    if grant is None or grant.role != "device":
        raise InputError("the token is unknown or revoked, or is not a device's")
    intake.rate_limiter.admit(grant.name)
    return await to_thread.run_sync(intake.device, grant.name)


async def send(socket: WebSocket, message: str | bytes) -> None:
    """Send a message, and ignore a closed socket: the reader notices that, and hangs up."""
    with suppress(WebSocketDisconnect, RuntimeError):
        await (
            socket.send_text(message) if isinstance(message, str) else socket.send_bytes(message)
        )


async def read_plain(socket: WebSocket, line: Line) -> None:
    """Feed a line from a WebSocket. Binary messages are samples, and text is a key or the end."""
    while (message := await socket.receive())["type"] == "websocket.receive":
        if (text := message.get("text")) is None:
            line.hear(message["bytes"])
        elif (control := parse_json(_Control, text)).digit:
            line.press(control.digit)
        elif control.event == "stop":
            return


@asynccontextmanager
async def running_reader(line: Line, read: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `read` in the background during the block, and hang up the line when it ends.

    An error in the reader is raised only after the block, so that what was said until then still
    counts.
    """
    reader = asyncio.ensure_future(read())
    reader.add_done_callback(lambda _: line.hang_up())
    try:
        yield
    finally:
        reader.cancel()
        await asyncio.wait([reader])
    if not reader.cancelled():
        reader.result()
