"""Here an analyst handles devices, held and lost screenings, and laboratory results."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import BaseModel, Field

from epivox.store import Store
from epivox.store.records import Device, Grant, Loss, Rejection
from epivox.surveillance.exclusions import exclude, include
from epivox.surveillance.figures.device_reports import Devices, DevicesQuery, device_reports
from epivox.surveillance.lab import Matched, import_results
from epivox.surveillance.losses import dismiss_losses
from epivox.surveillance.parameters import Day
from epivox.surveillance.quarantine import Held, held_screenings, settle_held
from epivox.surveillance.reader import Reader
from epivox.tables import parse_table
from epivox.web import require

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_TABLE_TYPES = {"text/csv": {"schema": {"type": "string"}}, _XLSX: {}}
_TABLE = {"requestBody": {"required": True, "content": _TABLE_TYPES}}


class Exclude(BaseModel, frozen=True, extra="forbid"):
    device: str
    first: Day = Field(alias="from")
    last: Day | None = Field(None, alias="to")


class Settle(BaseModel, frozen=True, extra="forbid"):
    keys: list[str] = Field(max_length=1000)
    day: Day | None = Field(description="When they were really recorded. Null discards them.")


class Losses(BaseModel):
    losses: list[Loss]
    matching: int


def add_routes(router: APIRouter, store: Store) -> None:
    analyst = Depends(require(store, "analyst", "admin"))

    def registered(name: str) -> Device:
        if device := store.devices.get(name):
            return device
        raise HTTPException(404, "there is no such device")

    @router.get("/v1/devices", dependencies=[analyst])
    def devices(query: Annotated[DevicesQuery, Query()]) -> Devices:
        """Report each device's state, heartbeat and audio quality."""
        return device_reports(Reader(store), query)

    @router.post("/v1/exclusions", status_code=204)
    def leave_out(what: Exclude, grant: Annotated[Grant, analyst]) -> None:
        """Leave a device's screenings out of every figure, from a day on."""
        exclude(store, registered(what.device), what.first, what.last, grant.name)

    @router.delete("/v1/exclusions", dependencies=[analyst], status_code=204)
    def put_back(device: str, first: Annotated[Day | None, Query(alias="from")] = None) -> None:
        """Undo the exclusion that starts on a day, or all of a device's."""
        include(store, registered(device), first)

    @router.get("/v1/held", dependencies=[analyst])
    def held() -> dict[str, list[Held]]:
        """List the latest 1,000 screenings with an impossible time, which are not counted yet."""
        return {"held": held_screenings(store, limit=1000)}

    @router.post("/v1/held", dependencies=[analyst], status_code=204)
    def settle(what: Settle) -> None:
        """Count held screenings on their real day, or discard them."""
        for key in what.keys:
            settle_held(store, key, what.day)

    @router.get("/v1/rejections", dependencies=[analyst])
    def rejections() -> dict[str, list[Rejection]]:
        """List the latest 100 messages that could not be scored."""
        return {"rejections": list(store.rejections.all(limit=100).values())}

    @router.get("/v1/losses", dependencies=[analyst])
    def losses() -> Losses:
        """List the latest 1,000 screenings that were accepted and lost, until they count."""
        latest = store.losses.all(limit=1000).values()
        return Losses(losses=list(latest), matching=store.losses.count())

    @router.delete("/v1/losses", dependencies=[analyst], status_code=204)
    def dismiss() -> None:
        """Stop reporting the losses found so far."""
        dismiss_losses(store)

    @router.post("/v1/lab", dependencies=[analyst], openapi_extra=_TABLE)
    async def lab(
        request: Request, model: str = "", column: Annotated[list[str] | None, Query()] = None
    ) -> Matched:
        """Add laboratory results: CSV or xlsx with the columns `referral_code` and `result`.

        Each `column`, such as `result=outcome`, reads the heading on its right as that column.
        """
        table = await to_thread.run_sync(parse_table, await request.body(), column)
        return await to_thread.run_sync(import_results, store, table, model or None)
