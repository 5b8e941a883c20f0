"""These routes serve episodes, and the addresses that are told of them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, Field

from epivox.store import Store
from epivox.store.records import Address, Episode, Grant, Webhook
from epivox.surveillance.alerts.episodes import Action, act_on, by_urgency, episodes
from epivox.surveillance.alerts.webhooks import Listing, add_webhook, list_webhooks, remove_webhook
from epivox.surveillance.parameters import Parameters
from epivox.web import require


class AlertsQuery(Parameters, frozen=True):
    region: str | None = None
    state: Literal["open", "resolved", "retracted"] | None = None
    limit: int = Field(200, ge=1, le=10_000)


class Alerts(BaseModel):
    alerts: list[Episode]
    matching: int


def add_routes(router: APIRouter, store: Store) -> None:
    anyone = Depends(require(store, "viewer", "analyst", "admin"))
    analyst = Depends(require(store, "analyst", "admin"))
    admin = Depends(require(store, "admin"))

    @router.get("/v1/alerts")
    def alerts(query: Annotated[AlertsQuery, Query()], grant: Annotated[Grant, anyone]) -> Alerts:
        """List the open episodes by urgency, and then the rest, newest first."""
        found = episodes(store, query.region, public=grant.role == "viewer")
        found = by_urgency([one for one in found if query.state in (None, one.state)])
        return Alerts(alerts=found[: query.limit], matching=len(found))

    @router.patch("/v1/alerts/{episode_id}")
    def act(episode_id: str, action: Action, grant: Annotated[Grant, analyst]) -> Episode:
        """Acknowledge, annotate or mute an episode."""
        if episode := act_on(store, episode_id, action, by=grant.name):
            return episode
        raise HTTPException(404, "there is no such episode")

    @router.get("/v1/webhooks", dependencies=[admin])
    def addresses() -> dict[str, list[Listing]]:
        """List the addresses, and what waits for each."""
        return {"webhooks": list_webhooks(store)}

    @router.post("/v1/webhooks", dependencies=[admin], status_code=201)
    def add(address: Address) -> Webhook:
        """Add an address. Its secret is shown only now."""
        return add_webhook(store, address)

    @router.delete("/v1/webhooks/{webhook_id}", dependencies=[admin], status_code=204)
    def remove(webhook_id: str) -> None:
        """Remove an address, and drop what waits for it."""
        if not remove_webhook(store, webhook_id):
            raise HTTPException(404, "there is no such webhook")
