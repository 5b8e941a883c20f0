"""These routes serve the browser kiosk.

The browser only draws pages and sends samples. The visit itself runs here, over a WebSocket.
"""

import json
from functools import partial
from pathlib import Path

from anyio import to_thread
from fastapi import APIRouter, HTTPException, WebSocket
from fastapi.responses import FileResponse

from epivox.streams.gateway import sockets
from epivox.streams.gateway.intake import Intake
from epivox.streams.gateway.submitter import GatewaySubmitter
from epivox.streams.visit.display import DisplayLine, DisplayPage
from epivox.streams.visit.flow import run_visit
from epivox.streams.visit.recording_attempt import RecordingAttempt
from epivox.streams.visit.script import Prompts

_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
}


class _BrowserLine(DisplayLine):
    def __init__(self, socket: WebSocket, rate_hz: int, prompts: Prompts) -> None:
        super().__init__(rate_hz, prompts)
        self._socket = socket

    async def show(self, page: DisplayPage) -> None:
        await sockets.send(self._socket, page.model_dump_json())

    async def show_progress(self, attempt: RecordingAttempt) -> None:
        done = attempt.speech_s / attempt.step.wanted_s
        progress = {"event": "progress", "level_dbfs": attempt.level_dbfs, "done": done}
        await sockets.send(self._socket, json.dumps(progress))


def browser_routes(intake: Intake) -> APIRouter:
    router = APIRouter()

    @router.get("/kiosk", include_in_schema=False)
    def page() -> FileResponse:
        return static("index.html")

    @router.get("/kiosk/labels")
    def labels() -> dict[str, str]:
        return intake.prompts.screen | {"language": intake.prompts.language}

    @router.get("/kiosk/{name}", include_in_schema=False)
    def static(name: str) -> FileResponse:
        if name not in _FILES:
            raise HTTPException(404)
        return FileResponse(_FILES[name], headers=_HEADERS)

    @router.websocket("/kiosk/visit")
    async def visit(socket: WebSocket) -> None:
        async with sockets.accept_and_close(socket):
            hello = await sockets.read_first_message(socket, sockets.Hello)
            device = await sockets.authenticate(intake, hello)
            script = await to_thread.run_sync(intake.script, device)
            line = _BrowserLine(socket, hello.rate_hz, script.prompts)
            with intake.lines.reserve():
                async with sockets.running_reader(line, partial(sockets.read_plain, socket, line)):
                    await run_visit(line, script, GatewaySubmitter(intake, device, "browser"))

    return router
