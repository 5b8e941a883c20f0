"""Asterisk's dialplan registers a call over HTTP, and AudioSocket then carries its sound.

A frame is a type byte, a big-endian 16-bit length and a payload.
"""

import asyncio
import logging
import socket
import struct
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated
from urllib.parse import parse_qsl

from anyio import to_thread
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import PlainTextResponse

from epivox.errors import InputError, UnavailableError
from epivox.store.records import Device
from epivox.streams.gateway.routes import sending_device
from epivox.streams.gateway.sockets import FIRST_MESSAGE_S
from epivox.streams.telephony.call_router import CallRouter
from epivox.streams.telephony.phone import PacedLine

log = logging.getLogger(__name__)

_HANG_UP, _UUID, _KEY, _AUDIO, _ERROR = 0x00, 0x01, 0x03, 0x10, 0xFF
_RATES_HZ = dict(enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000), _AUDIO))
_HEADER = struct.Struct(">BH")
_MAX_UNIDENTIFIED = 200  # connections that may be open in addition to the calls
_KEEP_ALIVE_S = 0.5  # Asterisk drops a call after 2 s without a frame


class _AudioSocketLine(PacedLine):
    """This line always plays at 8 kHz, and records at the rate of the frames that arrive."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(_RATES_HZ[_AUDIO])
        self._reader, self._writer = reader, writer
        self._played = False

    async def send_frame(self, pcm: bytes) -> None:
        self._played = True
        _write(self._writer, _AUDIO, pcm)

    async def keep_alive(self) -> None:
        while True:
            self._played = False
            await asyncio.sleep(_KEEP_ALIVE_S)
            if not self._played:
                _write(self._writer, _AUDIO, bytes(320))

    async def read(self) -> None:
        with suppress(EOFError, OSError):  # a caller's hang-up is a plain end of file
            while True:
                kind, payload = await _read(self._reader)
                if kind in _RATES_HZ:
                    self.rate_hz = _RATES_HZ[kind]
                    if self.attempt and self.attempt.rate_hz != self.rate_hz:
                        self.attempt.interrupt()
                    self.hear(payload)
                elif kind == _KEY:
                    self.press(payload.decode("latin-1"))
                elif kind in (_HANG_UP, _ERROR):
                    return
                elif _AUDIO < kind < 0x20:
                    raise InputError("AudioSocket audio above 48 kHz is not supported")


def asterisk_routes(call_router: CallRouter, listener: socket.socket) -> APIRouter:
    """Build the route that registers calls, and serve AudioSocket on `listener` while it is up."""
    calls: dict[asyncio.Task[None], asyncio.StreamReader] = {}

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(calls) >= call_router.intake.max_calls + _MAX_UNIDENTIFIED:
            writer.transport.abort()
            return
        task = asyncio.create_task(_answer(call_router, reader, writer))
        calls[task] = reader
        task.add_done_callback(calls.pop)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        server = await asyncio.start_server(connected, sock=listener, backlog=1024)
        yield
        server.close()
        for reader in calls.values():  # end each as a hang-up, so that what was said counts
            reader.set_exception(ConnectionAbortedError())
        if calls:
            await asyncio.wait(calls, timeout=15)

    router = APIRouter(lifespan=lifespan)
    sender = sending_device(call_router.intake)

    @router.post("/v1/asterisk/calls", response_class=PlainTextResponse)
    async def register(request: Request, device: Annotated[Device, Depends(sender)]) -> str:
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        call_router.intake.lines.check()
        call_id = uuid.uuid4()

        def expect() -> None:
            known = (form.get(name, "") for name in ("caller", "dialled", "region"))
            call_router.expect(f"asterisk/{call_id.hex}", call_router.identify(device, *known))

        await to_thread.run_sync(expect)
        return str(call_id)

    return router


async def _answer(
    call_router: CallRouter, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    line = _AudioSocketLine(reader, writer)
    keeping_alive = None
    try:
        async with asyncio.timeout(FIRST_MESSAGE_S):
            kind, call_id = await _read(reader)
        if kind != _UUID:
            raise InputError("the first frame is not a UUID")
        keeping_alive = asyncio.create_task(line.keep_alive())
        call = await to_thread.run_sync(call_router.redeem, f"asterisk/{call_id.hex()}")
        await call_router.run_visit(call, line, line.read)
    except (InputError, UnavailableError) as error:
        log.warning("an AudioSocket call was ended: %s", error)
    except (EOFError, OSError):
        pass
    finally:
        if keeping_alive:
            keeping_alive.cancel()
        _write(writer, _HANG_UP)
        # Closing with unread data resets the connection, and Asterisk then leaves the dialplan.
        with suppress(OSError):
            async with asyncio.timeout(2):
                while await reader.read(2**16):
                    pass
        writer.close()


async def _read(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    kind, length = _HEADER.unpack(await reader.readexactly(_HEADER.size))
    return kind, await reader.readexactly(length)


def _write(writer: asyncio.StreamWriter, kind: int, payload: bytes = b"") -> None:
    """Write a frame in one piece, because Asterisk does not wait for the rest of a frame."""
    if not writer.is_closing():
        writer.write(_HEADER.pack(kind, len(payload)) + payload)
