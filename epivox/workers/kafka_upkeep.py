"""These jobs run in the background of a cluster's worker, and look after it and its topic."""

import logging
from collections.abc import Callable

from epivox.errors import UnavailableError
from epivox.store import Store
from epivox.streams.queues.kafka import KafkaQueue
from epivox.surveillance.access import require_open
from epivox.surveillance.health import report_stall
from epivox.surveillance.journal import Journal
from epivox.workers.background import repeat
from epivox.workers.retention import clear_topic
from epivox.workers.upkeep import PERIOD_S
from epivox.workers.watchdog import Watchdog

log = logging.getLogger(__name__)


def start_kafka_upkeep(
    store: Store,
    queue: KafkaQueue,
    journal: Journal,
    watchdog: Watchdog,
    restart: Callable[[], object],
) -> None:
    def delete_scored() -> None:
        require_open(store)
        store.require_safe()
        if store.take_turn("clear", PERIOD_S):
            clear_topic(store, queue, journal)
            queue.tick()

    def watch_worker() -> None:
        try:
            fault = watchdog.find_fault()
        except UnavailableError as error:
            report_stall(store, watchdog.client_id, error)
            raise
        if suspicion := watchdog.suspicion:
            remedy = "wait a minute for it to start afresh, and then read its log"
            stuck = UnavailableError(f"a worker is stuck, because {suspicion}", remedy)
            report_stall(store, watchdog.client_id, stuck)
        if fault:  # it may end at any point, as it may be killed
            log.error("the worker starts afresh, because %s", fault)
            restart()

    repeat(delete_scored, pause_s=PERIOD_S)
    repeat(watch_worker, pause_s=PERIOD_S / 2)
