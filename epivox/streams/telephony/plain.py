"""A call over a plain WebSocket sends one JSON message, and then 16-bit samples both ways."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Literal

from anyio import to_thread
from fastapi import APIRouter, WebSocket
from pydantic import Field

from epivox.streams.gateway import sockets
from epivox.streams.telephony.call_router import CallRouter
from epivox.streams.telephony.phone import PacedLine
from epivox.streams.visit.recording_attempt import RecordingAttempt


class _Hello(sockets.Hello, frozen=True):
    rate_hz: Literal[8000, 16000, 24000, 48000] = 8000
    caller: str = Field("", repr=False)
    dialled: str = ""
    region: str = ""
    consent: bool = False
    """This is true where the telephone system has obtained consent already."""


class _PlainLine(PacedLine):
    def __init__(self, socket: WebSocket, hello: _Hello) -> None:
        super().__init__(hello.rate_hz)
        self._socket, self._consent = socket, hello.consent

    async def send_frame(self, pcm: bytes) -> None:
        await sockets.send(self._socket, pcm)

    async def ask_consent(self) -> bool:
        return self._consent or await super().ask_consent()

    async def show_progress(self, attempt: RecordingAttempt) -> None:
        await self._tell(
            event="recording", task=attempt.step.task, speech_s=round(attempt.speech_s, 1)
        )

    async def conclude(self, prompts: Sequence[str], code: str | None) -> None:
        await self._tell(event="answer", answer=prompts[0], referral_code=code)
        await super().conclude(prompts, code)

    async def _tell(self, **fields: object) -> None:
        await sockets.send(self._socket, json.dumps(fields))


def plain_routes(call_router: CallRouter) -> APIRouter:
    router = APIRouter()

    @router.websocket("/v1/stream")
    async def stream(socket: WebSocket) -> None:
        async with sockets.accept_and_close(socket):
            hello = await sockets.read_first_message(socket, _Hello)
            device = await sockets.authenticate(call_router.intake, hello)
            call = await to_thread.run_sync(
                call_router.identify, device, hello.caller, hello.dialled, hello.region
            )
            line = _PlainLine(socket, hello)
            await call_router.run_visit(call, line, partial(sockets.read_plain, socket, line))

    return router
