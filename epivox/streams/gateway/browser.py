"""These routes serve the browser kiosk.

The browser only draws pages and sends samples. The visit itself runs here, over a WebSocket.
"""

import asyncio
import base64
import json
import mimetypes
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Literal

import segno
from anyio import to_thread
from fastapi import APIRouter, HTTPException, WebSocket
from fastapi.responses import FileResponse

from epivox.streams.gateway import sockets
from epivox.streams.gateway.intake import Intake
from epivox.streams.gateway.submitter import GatewaySubmitter
from epivox.streams.visit.display import (
    TIME_TO_NOTE_THE_CODE,
    TIME_TO_REPLY,
    DisplayLine,
    DisplayPage,
)
from epivox.streams.visit.flow import run_visit
from epivox.streams.visit.line import PersonLeftError
from epivox.streams.visit.recording_attempt import RecordingAttempt
from epivox.streams.visit.script import Script

_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
}
_SHOWN = "="  # the page presses this key once it has drawn a code
_SHOWN_WITHIN_S = 10
_PULSE_S = 1


class _Hello(sockets.Hello, frozen=True):
    version: Literal[2]
    """A page of an earlier release, which is still open somewhere, would never confirm a code."""
    language: str = ""


class _BrowserLine(DisplayLine):
    def __init__(self, socket: WebSocket, rate_hz: int, script: Script) -> None:
        super().__init__(rate_hz, script)
        self._socket = socket

    async def show(self, page: DisplayPage) -> None:
        qr_code = page.code and segno.make_qr(page.code).svg_data_uri(light="white", omitsize=True)
        await self._send(**page.model_dump(), qr_code=qr_code)

    async def show_surely(self, page: DisplayPage) -> None:
        self._keys.clear()
        await self.show(page)
        if not await self.key({_SHOWN}, _SHOWN_WITHIN_S):
            self.hang_up()
            raise PersonLeftError

    async def show_progress(self, attempt: RecordingAttempt) -> None:
        done = attempt.speech_s / attempt.step.wanted_s
        await self._send(event="progress", level_dbfs=attempt.level_dbfs, done=done)

    async def read(self) -> None:
        """Feed the line, and send a pulse, by whose absence the page knows a dead connection."""
        reading = asyncio.ensure_future(sockets.read_plain(self._socket, self))
        try:
            while not (await asyncio.wait([reading], timeout=_PULSE_S))[0]:
                await self._send(event="pulse")
            reading.result()
        finally:
            reading.cancel()

    async def _send(self, **fields: object) -> None:
        await sockets.send(self._socket, json.dumps(fields))


def _data_url(path: Path) -> str:
    kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def browser_routes(intake: Intake, recordings: Mapping[str, Mapping[str, Path]]) -> APIRouter:
    """Build the routes. `recordings` holds the files of the spoken prompts, by language and key."""
    router = APIRouter()

    @router.get("/kiosk", include_in_schema=False)
    def page() -> FileResponse:
        return static("index.html")

    @router.get("/kiosk/labels")
    def labels() -> dict[str, str]:
        first = intake.languages[0]
        return first.labels | {"language": first.language}

    @router.get("/kiosk/setup", include_in_schema=False)
    def setup() -> dict[str, object]:
        """Return what the page needs outside a visit: each language's texts, and its patience."""
        languages = [
            {
                "code": one.language,
                "name": one.own_name,
                "direction": one.direction,
                "labels": one.labels,
                "recorded": one.language in recordings,
            }
            for one in intake.languages
        ]
        return {
            "languages": languages,
            "idle_s": intake.patience_s * TIME_TO_NOTE_THE_CODE,
            "reply_s": intake.patience_s * TIME_TO_REPLY,
        }

    @router.get("/kiosk/sounds/{language}", include_in_schema=False)
    def sounds(language: str) -> dict[str, str]:
        """Return all recordings at once, so that no proxy's log shows which result was read out."""
        return {key: _data_url(path) for key, path in recordings.get(language, {}).items()}

    @router.get("/kiosk/{name}", include_in_schema=False)
    def static(name: str) -> FileResponse:
        if name not in _FILES:
            raise HTTPException(404)
        return FileResponse(_FILES[name], headers=_HEADERS)

    @router.websocket("/kiosk/visit")
    async def visit(socket: WebSocket) -> None:
        async with sockets.accept_and_close(socket):
            hello = await sockets.read_first_message(socket, _Hello)
            device = await sockets.authenticate(intake, hello)
            script = (await to_thread.run_sync(intake.script, device)).in_language(hello.language)
            line = _BrowserLine(socket, hello.rate_hz, script)
            new_submitter = partial(GatewaySubmitter, intake, device, "browser")
            with intake.lines.reserve():
                async with sockets.running_reader(line, line.read):
                    await run_visit(line, script, new_submitter)

    return router
