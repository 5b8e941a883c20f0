"""Deleting scored audio from Kafka, and noticing what Kafka deleted unscored."""

import logging
from datetime import UTC, datetime

from pydantic import BaseModel

from epivox.store import Store
from epivox.store.base import Change, Collection
from epivox.store.health import rejecting
from epivox.store.records import Rejection
from epivox.streams.queues.kafka import Topic

log = logging.getLogger(__name__)


class _Accounted(BaseModel, frozen=True):
    """For each partition, the offset below which every message was scored or reported lost.

    Kafka forgets a group's offsets after a week without workers, so the store keeps these too.
    """

    offsets: dict[int, int]


def clear_topic(store: Store, topic: Topic) -> None:
    """Call it before a worker starts to read as well, since reading steps over a gap."""

    def account(old: _Accounted | None) -> tuple[_Accounted, Change]:
        offsets, lost = {}, 0
        for number, part in topic.partitions().items():
            known = old.offsets.get(number, 0) if old else part.first
            done = max(part.scored, known if known <= part.end else 0)  # else the topic is new
            offsets[number], lost = max(done, part.first), lost + max(0, part.first - done)
        new = _Accounted(offsets=offsets)
        if not lost:
            return new, Change()
        reason = f"Kafka deleted {lost} messages that no worker had scored; see its retention"
        log.error("%s", reason)
        rejection = Rejection(at=datetime.now(UTC), reason=reason, device=None)
        return new, rejecting(store, rejection.at.isoformat(), "retention", rejection, lost)

    accounted = Collection(store, "queue", _Accounted).update(topic.name, account)
    assert accounted
    topic.delete_before(accounted.offsets)
