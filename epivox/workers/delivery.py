"""Waiting messages are sent to their webhooks, signed as Standard Webhooks describes."""

import base64
import hmac
import logging
import time

import httpx

from epivox.store import Change, Store
from epivox.store.base import DELIVERY_LIFETIME
from epivox.store.records import Delivery, Webhook

log = logging.getLogger(__name__)

_TIMEOUT_S = 10
_CLAIM_S = 60
"""A worker that dies while sending leaves the message to another after this long."""


def signature(secret: str, message_id: str, timestamp: int, body: str) -> str:
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def deliver(store: Store, ahead_s: float = 0) -> None:
    """Try each message that is due. An episode's messages reach an address in order."""
    waiting: set[tuple[str, str]] = set()
    failed: set[str] = set()
    messages, addresses = store.deliveries.all(), store.webhooks.all()
    for key, message in sorted(messages.items(), key=lambda item: item[1].made):
        webhook, now = addresses.get(message.webhook), store.clock.lifetime_s() + ahead_s
        thread = message.webhook, message.episode
        if webhook is None or now - message.made > DELIVERY_LIFETIME.total_seconds():
            store.deliveries.delete(key)
        elif (
            thread in waiting
            or webhook.id in failed
            or message.due > now
            or not _claim(store, key, now)
        ):
            waiting.add(thread)
        elif error := _post(webhook, message):
            log.warning("webhook %s failed: %s; trying again later", webhook.id, error)
            failed.add(webhook.id)
            pause_s = min(5 * 2 ** min(message.tries, 10), 3600)
            update = {"due": now + pause_s, "tries": message.tries + 1, "error": error}
            store.deliveries.put(key, message.model_copy(update=update))
        else:
            store.deliveries.delete(key)


def _claim(store: Store, key: str, now: float) -> bool:
    mine = False

    def claim(message: Delivery | None) -> tuple[Delivery | None, Change]:
        nonlocal mine
        mine = message is not None and message.due <= now
        if message and mine:
            message = message.model_copy(update={"due": now + _CLAIM_S})
        return message, Change()

    store.deliveries.update(key, claim)
    return mine


def _post(webhook: Webhook, message: Delivery) -> str | None:
    """Return what went wrong, if anything. It follows no redirect, and does not read the reply."""
    timestamp = int(time.time())
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message.id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": signature(webhook.secret, message.id, timestamp, message.body),
    }
    try:
        with httpx.stream(
            "POST", str(webhook.url), content=message.body, headers=headers, timeout=_TIMEOUT_S
        ) as reply:
            return None if reply.is_success else f"HTTP {reply.status_code}"
    except httpx.HTTPError as error:
        return type(error).__name__
