"""These routes are the gateway's HTTP interface."""

import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from importlib import metadata
from typing import Annotated, Any, Literal, cast, get_args

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, StringConstraints
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartParser

from epivox.errors import InputError, UnconfirmedError, validate
from epivox.messages import (
    MAX_RECORDINGS,
    MAX_UPLOAD_BYTES,
    Outcome,
    Task,
    Verdict,
    referral_code,
    screening_key,
)
from epivox.store.records import Device, Grant, Heartbeat, Result
from epivox.streams.gateway.intake import Intake, ScreeningFields, Upload
from epivox.streams.visit.advice import Part, PartAdvice
from epivox.surveillance.devices import note_heartbeat
from epivox.surveillance.regions import is_within
from epivox.surveillance.withdrawal import withdraw_and_explain
from epivox.web import TokenFirst, parse_json, require

log = logging.getLogger(__name__)

MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES  # no voice goes to a temporary file

_Short = Annotated[str, StringConstraints(max_length=100)]
_UNKNOWN = {
    "detail": "the queue did not confirm it, so it may have been kept; send it again with this id",
    "delivery": "unknown",
}


class Receipt(BaseModel):
    id: str
    referral_code: str


class ScreeningStatus(Receipt):
    status: Literal["pending", "done"]
    results: list[Verdict]
    advice: Outcome | None = Field(description="What to tell the person about the recordings.")
    parts: dict[Part, PartAdvice] = Field(description="What to tell them about each part.")
    rejected: str | None
    language: str | None = Field(description="The one in which consent was given, if known.")


class HeartbeatRequest(BaseModel):
    """A device sends this to report that it is alive, and how its microphone is doing."""

    version: _Short = metadata.version("epivox")
    """The default is the gateway's version, for a browser, which runs the gateway's own page."""
    backlog: int = Field(0, ge=0, le=10**9)
    level_dbfs: float | None = Field(ge=-200, le=0)
    capture: dict[_Short, _Short] = Field({}, max_length=20)


class WithdrawalRequest(BaseModel, extra="forbid"):
    referral_code: _Short


class WithdrawalReply(BaseModel):
    found: bool = Field(description="If not, it is erased should it still arrive.")
    elsewhere: bool = Field(False, description="With `explain`: it is in another region.")


def sending_device(intake: Intake) -> Callable[..., Awaitable[Device]]:
    """Build a dependency that finds the device behind a request's token, and limits its writes."""
    allowed = Depends(require(intake.store, "device"))

    async def sender(request: Request, grant: Annotated[Grant, allowed]) -> Device:
        if request.method == "POST":
            intake.rate_limiter.admit(grant.name)
        device: Device | None = await to_thread.run_sync(intake.store.devices.get, grant.name)
        if device:
            return device
        raise HTTPException(403, "the device is not registered")

    return sender


def gateway_routes(intake: Intake) -> APIRouter:
    router = APIRouter(route_class=TokenFirst)
    store = intake.store
    sender = sending_device(intake)

    # The form is read by hand, so that its bytes are counted as they arrive.
    @router.post("/v1/screenings", status_code=202, response_model=Receipt)
    async def submit(
        request: Request, device: Annotated[Device, Depends(sender)]
    ) -> Receipt | Response:
        lag, size = _sender_lag(request), int(request.headers.get("content-length", 0))

        def accept(fields: ScreeningFields, uploads: list[Upload]) -> None:
            if fields.region and not is_within(store, fields.region, device.region):
                raise HTTPException(403, f"this device writes only to region {device.region}")
            intake.accept(device, fields, uploads, sender_lag=lag)

        with intake.upload_room.admit(device.name, size, request.receive) as receive:
            counted = Request(request.scope, receive)
            async with counted.form(max_files=MAX_RECORDINGS, max_fields=20) as form:
                fields, uploads = _parse(form)
                code = referral_code(screening_key(device.name, fields.id))
                receipt = Receipt(id=fields.id, referral_code=code)
                try:
                    await to_thread.run_sync(accept, fields, uploads, limiter=intake.accept_threads)
                except UnconfirmedError as error:
                    log.warning("%s", error)
                    return JSONResponse(_UNKNOWN | receipt.model_dump(), 503, {"Retry-After": "2"})
        return receipt

    @router.get("/v1/screenings/{screening_id}")
    def answer(screening_id: str, device: Annotated[Device, Depends(sender)]) -> ScreeningStatus:
        key = screening_key(device.name, screening_id)
        if (found := intake.result(key)) is None:
            raise HTTPException(404, "this device sent no such screening, or its result expired")
        result = Result() if found == "pending" else found
        advice = intake.advice_by_part(result)
        return ScreeningStatus(
            id=screening_id,
            referral_code=referral_code(key),
            status="pending" if found == "pending" else "done",
            results=intake.verdicts(result),
            advice=advice.recording,
            parts=advice.parts,
            rejected=result.rejected,
            language=result.language,
        )

    @router.head("/v1/screenings/{screening_id}")
    def is_known(screening_id: str, device: Annotated[Device, Depends(sender)]) -> Response:
        key = screening_key(device.name, screening_id)
        if not intake.has(key):
            return Response(status_code=404)
        return Response(headers={"Referral-Code": referral_code(key)})

    @router.get("/v1/script")
    def script(device: Annotated[Device, Depends(sender)], version: int = 1) -> dict[str, Any]:
        """Return the script in the latest format that the device says it can read."""
        latest = intake.script(device)
        return latest.model_dump() if version >= latest.version else latest.as_version_1()

    @router.post("/v1/heartbeat", status_code=204)
    async def heartbeat(request: Request, device: Annotated[Device, Depends(sender)]) -> None:
        sent = parse_json(HeartbeatRequest, await request.body())
        beat = Heartbeat(at=await to_thread.run_sync(store.clock.now), **sent.model_dump())
        await to_thread.run_sync(note_heartbeat, store, device.name, beat)

    asker = Depends(require(store, "device", "analyst", "admin"))

    @router.post("/v1/withdrawals", response_model_exclude_defaults=True)
    async def withdrawal(
        body: WithdrawalRequest, grant: Annotated[Grant, asker], explain: bool = False
    ) -> WithdrawalReply:
        """Erase a screening at its person's request. A device reaches only its own region's."""
        region = None
        if grant.role == "device":
            intake.rate_limiter.admit(grant.name)
            region = (await to_thread.run_sync(intake.device, grant.name)).region
        ended = await to_thread.run_sync(withdraw_and_explain, store, body.referral_code, region)
        return WithdrawalReply(found=ended == "erased", elsewhere=explain and ended == "elsewhere")

    return router


def _sender_lag(request: Request) -> timedelta:
    """Return how far the sender's clock is behind, if it has stated its time."""
    if (stated := request.headers.get("date")) is None:
        return timedelta()
    try:
        return datetime.now(UTC) - parsedate_to_datetime(stated).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError("the Date header must be like Mon, 04 Jan 2027 09:00:00 GMT") from None


def _parse(form: FormData) -> tuple[ScreeningFields, list[Upload]]:
    hint = f"send audio as multipart file parts named {' or '.join(get_args(Task))}"
    texts: dict[str, str] = {}
    uploads = []
    for name, value in form.multi_items():
        if isinstance(value, str) == (name in get_args(Task)):
            raise InputError(f"part {name[:40]!r} cannot be used: {hint}")
        if not isinstance(value, str):
            uploads.append(Upload(cast(Task, name), value.filename or "", value.file))
        elif name == "symptoms" and name in texts:  # a form's checkboxes repeat their name
            texts[name] += f",{value}"
        elif value:
            texts[name] = value
    fields = validate(ScreeningFields, texts)
    if not uploads and fields.symptoms is None:
        raise InputError(f"there is no recording: {hint}, or give the field symptoms")
    return fields, uploads
