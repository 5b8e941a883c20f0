"""These jobs run in the background, beside the work of a gateway or a worker."""

import math
import secrets

from epivox.store import Store
from epivox.store.base import ONLY
from epivox.store.records import Presence
from epivox.streams.archive import Archive
from epivox.surveillance.access import require_open
from epivox.surveillance.ageing import age_counts
from epivox.surveillance.alerts.monitor import run_pass
from epivox.surveillance.health import live_workers
from epivox.surveillance.journal import Journal, follow_journal, trim_journal, write_journal
from epivox.workers.background import repeat
from epivox.workers.delivery import deliver

PERIOD_S = 10
_REST = 30
"""Detection rests for this many times a pass's length, and so takes a small share of one core."""


def start_bookkeeping(store: Store, journal: Journal) -> None:
    """Keep the store's clock and its journal, and delete what has expired."""

    def keep_time() -> None:
        store.clock.tick()

    def expire() -> None:  # it takes no turn, which a full store could not write down
        store.expire(store.clock.lifetime_s())

    def copy_events() -> None:
        if store.events.count() and store.take_turn("write journal", 1):
            write_journal(store, journal)

    def check_store() -> None:
        if store.take_turn("follow journal", PERIOD_S / 2):
            follow_journal(store, journal)
            if store.take_turn("trim journal", 6 * 3600):
                trim_journal(store, journal)

    repeat(keep_time, pause_s=PERIOD_S)
    repeat(expire, pause_s=PERIOD_S)
    repeat(copy_events, pause_s=0.5)
    repeat(check_store, pause_s=PERIOD_S / 2)


def start_upkeep(store: Store, archive: Archive, false_watches_per_year: float) -> None:
    """Report in as a worker, detect, send webhooks, and age the counts and the kept audio."""
    me = secrets.token_hex(8)

    def report_in() -> None:
        store.workers.put(me, Presence(at=store.clock.now()))

    def sweep_archive() -> None:
        require_open(store)  # an empty store has no clock of its own
        archive.sweep(store, store.clock.now().date())  # each machine may have its own

    def age() -> None:
        if store.take_turn("age", 6 * 3600):
            age_counts(store, store.clock.now().date())

    def detect() -> None:
        require_open(store)
        latest, running = store.latest_pass.get(ONLY), store.running_pass.get(ONLY)
        if running and running.worker in live_workers(store) - {me}:
            return
        age_s = (store.clock.now() - latest.at).total_seconds() if latest else math.inf
        rested = abs(age_s) >= _REST * (latest.seconds if latest else 0)
        if rested and store.take_turn("detect", PERIOD_S):
            run_pass(store, false_watches_per_year, worker=me)

    def send_webhooks() -> None:
        deliver(store)

    repeat(report_in, pause_s=PERIOD_S)
    repeat(sweep_archive, pause_s=3 * PERIOD_S)
    repeat(age, pause_s=60)
    repeat(detect, pause_s=PERIOD_S)
    repeat(send_webhooks, pause_s=2)
