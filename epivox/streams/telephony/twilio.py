"""Twilio calls a signed webhook, whose TwiML reply connects the call to a Media Stream."""

import asyncio
import audioop
import base64
import json
import logging
import secrets
from collections.abc import Callable
from typing import Literal
from urllib.parse import parse_qsl, quote
from xml.sax.saxutils import quoteattr

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Request, Response, WebSocket
from pydantic import BaseModel, Field
from pydantic.alias_generators import to_camel
from starlette.datastructures import ImmutableMultiDict
from twilio.request_validator import RequestValidator

from epivox.errors import BusyError, InputError
from epivox.streams.gateway import sockets
from epivox.streams.telephony.call_router import CallRouter
from epivox.streams.telephony.phone import PhoneLine

log = logging.getLogger(__name__)

_RATE_HZ = 8000
_SHORTEST_GAP_MS = 20  # less is jitter in the timestamps
_MARK_LATE_S = 3
_CHUNK_BYTES = 2 * _RATE_HZ


class _Format(BaseModel, alias_generator=to_camel):
    encoding: Literal["audio/x-mulaw"]
    sample_rate: Literal[8000]


class _Start(BaseModel, alias_generator=to_camel):
    stream_sid: str
    call_sid: str
    media_format: _Format
    custom_parameters: dict[str, str] = Field(repr=False)


class _Opening(BaseModel):
    """A stream opens with `connected`, which is skipped, and then with `start`."""

    start: _Start | None = None


class _TwilioLine(PhoneLine):
    """This line sends each prompt at once, since Twilio buffers it.

    Twilio returns a mark when the caller has heard the prompt.
    """

    def __init__(self, socket: WebSocket, stream_sid: str) -> None:
        super().__init__(_RATE_HZ)
        self._socket, self._stream_sid = socket, stream_sid
        self._marks = 0
        self._heard_mark = ""
        self._position_ms = 0.0

    async def play(self, pcm: bytes, until: Callable[[], bool]) -> None:
        self.check()
        for start in range(0, len(pcm), _CHUNK_BYTES):
            payload = base64.b64encode(audioop.lin2ulaw(pcm[start : start + _CHUNK_BYTES], 2))
            await self._send("media", media={"payload": payload.decode()})
        self._marks += 1
        mark = str(self._marks)
        await self._send("mark", mark={"name": mark})
        try:
            seconds = len(pcm) / 2 / _RATE_HZ + _MARK_LATE_S
            await self.wait(seconds, lambda: self._heard_mark == mark or until())
        finally:
            if self._heard_mark != mark:
                await self._send("clear")

    async def read(self) -> None:
        """Feed the line from Twilio's messages.

        Each call sends fifty a second, so for speed they are parsed without pydantic.
        """
        try:
            while (message := await self._socket.receive())["type"] == "websocket.receive":
                fields = json.loads(message["text"])
                match fields["event"]:
                    case "media":
                        self._media(fields["media"])
                    case "dtmf":
                        self.press(str(fields["dtmf"]["digit"]))
                    case "mark":
                        self._heard_mark = fields["mark"]["name"]
                        self._changed.set()
                        await asyncio.sleep(0)  # let an attempt begin before the next frame
                    case "stop":
                        return
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise InputError("a message is not in the format of Media Streams") from None

    def _media(self, media: dict[str, str]) -> None:
        if media.get("track", "inbound") != "inbound":
            return
        ulaw = base64.b64decode(media["payload"])
        gap_ms = int(media["timestamp"]) - self._position_ms
        if gap_ms >= _SHORTEST_GAP_MS:
            self._position_ms += gap_ms
            if self.attempt:
                self.attempt.skip(gap_ms / 1000)
        self._position_ms += len(ulaw) * 1000 / _RATE_HZ
        if self.attempt:
            self.hear(audioop.ulaw2lin(ulaw, 2))

    async def _send(self, event: str, **fields: object) -> None:
        message = {"event": event, "streamSid": self._stream_sid, **fields}
        await sockets.send(self._socket, json.dumps(message))


def twilio_routes(call_router: CallRouter, public_url: str, auth_token: str) -> APIRouter:
    """Build the routes of Twilio's webhook and of its Media Stream.

    Twilio signs the address that it called. Behind a proxy the request does not show that address,
    so `public_url` must give it.
    """
    router = APIRouter()
    validator = RequestValidator(auth_token)
    public_url = public_url.rstrip("/")
    stream_url = f"ws{public_url.removeprefix('http')}/v1/twilio/stream"

    @router.post("/v1/twilio/voice/{name}")
    async def voice(name: str, request: Request) -> Response:
        body = (await request.body()).decode(errors="replace")
        form = ImmutableMultiDict[str, str](parse_qsl(body, keep_blank_values=True))
        url = f"{public_url}/v1/twilio/voice/{quote(name)}?{request.url.query}".removesuffix("?")
        if not validator.validate(url, form, request.headers.get("X-Twilio-Signature", "")):
            raise HTTPException(403, "bad signature; check public_url and twilio_auth_token")

        try:
            call_router.intake.lines.check()
            call_router.intake.rate_limiter.admit(name)
        except BusyError as error:
            log.warning("a call was refused: %s", error)
            return _twiml('<Reject reason="busy"/>')
        ticket = secrets.token_urlsafe(32)

        def expect() -> None:
            device = call_router.intake.device(name)
            call = call_router.identify(device, form.get("From", ""), form.get("To", ""))
            call_router.expect(f"twilio/{form.get('CallSid')}/{ticket}", call)

        await to_thread.run_sync(expect)
        return _twiml(
            f"<Connect><Stream url={quoteattr(stream_url)}>"
            f'<Parameter name="ticket" value="{ticket}"/></Stream></Connect><Hangup/>'
        )

    @router.websocket("/v1/twilio/stream")
    async def stream(socket: WebSocket) -> None:
        async with sockets.accept_and_close(socket):
            start = (await sockets.read_first_message(socket, _Opening)).start
            start = start or (await sockets.read_first_message(socket, _Opening)).start
            if start is None:
                raise InputError("the stream has no start message")
            ticket = f"twilio/{start.call_sid}/{start.custom_parameters.get('ticket')}"
            call = await to_thread.run_sync(call_router.redeem, ticket)
            line = _TwilioLine(socket, start.stream_sid)
            await call_router.run_visit(call, line, line.read)

    return router


def _twiml(verbs: str) -> Response:
    document = f'<?xml version="1.0" encoding="UTF-8"?><Response>{verbs}</Response>'
    return Response(document, media_type="text/xml")
