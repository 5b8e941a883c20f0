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
from epivox.streams.telephony.phone import PacedLine, Sounds
from epivox.streams.visit.line import Ending
from epivox.streams.visit.questions import Question
from epivox.streams.visit.recording_attempt import RecordingAttempt


class _Hello(sockets.Hello, frozen=True):
    rate_hz: Literal[8000, 16000, 24000, 48000] = 8000
    caller: str = Field("", repr=False)
    dialled: str = ""
    region: str = ""
    consent: bool = False
    """This is true where the telephone system has obtained consent already."""
    language: str | None = None
    questions: bool | None = None
    """By default the questions are asked, unless `consent` is true."""


class _PlainLine(PacedLine):
    def __init__(self, socket: WebSocket, hello: _Hello) -> None:
        super().__init__(hello.rate_hz)
        self._socket, self._consent = socket, hello.consent

    async def send_frame(self, pcm: bytes) -> None:
        await sockets.send(self._socket, pcm)

    async def choose_language(self, languages: Sequence[Sounds]) -> int:
        return 0 if self._consent else await super().choose_language(languages)

    async def ask_consent(self, prompts: Sequence[str]) -> bool:
        return self._consent or await super().ask_consent(prompts)

    async def ask(self, question: Question) -> list[str]:
        await self._tell(event="question", question=question.name)
        return await super().ask(question)

    async def show_progress(self, attempt: RecordingAttempt) -> None:
        await self._tell(
            event="recording", task=attempt.step.task, speech_s=round(attempt.speech_s, 1)
        )

    async def conclude(self, ending: Ending) -> bool:
        parts = ending.advice.model_dump(include={"parts"}) if ending.advice.parts else {}
        await self._tell(event="answer", answer=ending.summary, referral_code=ending.code, **parts)
        return await super().conclude(ending)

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
            read = partial(sockets.read_plain, socket, line)
            with_questions = not hello.consent if hello.questions is None else hello.questions
            await call_router.run_visit(call, line, read, hello.language, with_questions)

    return router
