"""Any process that scores also detects, sends webhooks and expires data, in the background."""

import math
import secrets
import time
from datetime import UTC, datetime

from epivox.store import Store
from epivox.store.base import ONLY
from epivox.store.records import Presence
from epivox.streams.archive import Archive
from epivox.surveillance.ageing import age_counts
from epivox.surveillance.alerts.monitor import run_pass
from epivox.surveillance.health import live_workers
from epivox.workers.background import repeat
from epivox.workers.delivery import deliver

_PERIOD_S = 10
_REST = 30
"""Detection rests for this many times a pass's length, and so takes a small share of one core."""


def start_upkeep(store: Store, archive: Archive, false_watches_per_year: float) -> None:
    me = secrets.token_hex(8)

    def report_in() -> None:
        store.workers.put(me, Presence(at=datetime.now(UTC)))

    def expire() -> None:
        if store.take_turn("expire", _PERIOD_S):
            store.expire(time.time())
        archive.sweep(store, datetime.now(UTC).date())  # each machine may have its own

    def age() -> None:
        if store.take_turn("age", 6 * 3600):
            age_counts(store, datetime.now(UTC).date())

    def detect() -> None:
        latest, running = store.latest_pass.get(ONLY), store.running_pass.get(ONLY)
        if running and running.worker in live_workers(store) - {me}:
            return
        age_s = (datetime.now(UTC) - latest.at).total_seconds() if latest else math.inf
        rested = abs(age_s) >= _REST * (latest.seconds if latest else 0)
        if rested and store.take_turn("detect", _PERIOD_S):
            run_pass(store, false_watches_per_year, worker=me)

    def send_webhooks() -> None:
        deliver(store)

    repeat(report_in, pause_s=_PERIOD_S)
    repeat(expire, pause_s=3 * _PERIOD_S)
    repeat(age, pause_s=60)
    repeat(detect, pause_s=_PERIOD_S)
    repeat(send_webhooks, pause_s=2)
