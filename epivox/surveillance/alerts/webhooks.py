"""Webhooks are told of episodes. Their messages wait in the store until they are delivered."""

import base64
import hashlib
import json
import secrets
from typing import Literal

from epivox.store import Change, Store
from epivox.store.records import Address, Delivery, Episode, Webhook
from epivox.surveillance.events import change_to_note

Event = Literal["opened", "resolved", "retracted", "reopened"]


class Listing(Address, frozen=True):
    id: str
    waiting: int
    error: str | None


def add_webhook(store: Store, address: Address) -> Webhook:
    """Add an address. The same address again replaces the earlier one, and its secret."""
    webhook = Webhook(
        url=address.url,
        kinds=address.kinds,
        id=hashlib.sha256(str(address.url).encode()).hexdigest()[:8],
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
    )
    store.webhooks.put(webhook.id, webhook)
    return webhook


def remove_webhook(store: Store, webhook_id: str) -> bool:
    """Remove an address, and return whether there was one."""
    if not (webhook := store.webhooks.get(webhook_id)):
        return False
    noted = change_to_note(store, "webhook removed", _fingerprint(webhook))
    return store.commit(store.webhooks.change_to_delete(webhook_id) + noted)


def remove_webhook_again(store: Store, fingerprint: str) -> None:
    """Remove an address that a restore brought back, unless someone has added it anew."""
    for one in store.webhooks.all().values():
        if _fingerprint(one) == fingerprint:
            store.webhooks.delete(one.id)


def list_webhooks(store: Store) -> list[Listing]:
    """Return the webhooks without their secrets."""
    messages, listings = store.deliveries.all().values(), []
    for one in store.webhooks.all().values():
        errors = [message.error for message in messages if message.webhook == one.id]
        error = next(filter(None, errors), None)
        listings.append(
            Listing(url=one.url, kinds=one.kinds, id=one.id, waiting=len(errors), error=error)
        )
    return listings


def change_to_announce(store: Store, event: Event, episode: Episode) -> Change:
    """Return a change that queues a message for each address that wants it."""
    data = episode.model_dump(mode="json", exclude={"notes", "announced", "acknowledged_by"})
    simulated = store.is_simulated()
    body = json.dumps({"type": f"episode.{event}", "simulated": simulated, "data": data})
    message_id = f"{hashlib.sha256(episode.id.encode()).hexdigest()[:24]}_{episode.revision}"
    now = store.clock.lifetime_s()
    deliveries = (
        Delivery(webhook=one.id, id=message_id, episode=episode.id, body=body, made=now)
        for one in store.webhooks.all().values()
        if episode.kind in one.kinds
    )
    return Change.join(store.deliveries.change_to_put(f"{d.webhook}/{d.id}", d) for d in deliveries)


def _fingerprint(webhook: Webhook) -> str:
    return hashlib.sha256(webhook.secret.encode()).hexdigest()[:16]
