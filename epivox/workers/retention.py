"""Workers delete scored audio from Kafka, and notice what Kafka deleted unscored."""

import logging
from datetime import UTC, datetime

from epivox.store import Change, Store
from epivox.store.records import Offsets, Rejection
from epivox.streams.queues.kafka import Topic
from epivox.surveillance.health import change_to_reject

log = logging.getLogger(__name__)


def clear_topic(store: Store, topic: Topic) -> None:
    """Delete what was scored. Call it before a worker reads too, since reading steps over a gap.

    Kafka forgets a group's offsets after a week without workers, so the store keeps them as well.
    """

    def account(old: Offsets | None) -> tuple[Offsets, Change]:
        offsets, lost = {}, 0
        for number, part in topic.partitions().items():
            known = old.offsets.get(number, 0) if old else part.first
            done = max(part.scored, known if known <= part.end else 0)  # else the topic is new
            offsets[number], lost = max(done, part.first), lost + max(0, part.first - done)
        new = Offsets(offsets=offsets)
        if not lost:
            return new, Change()
        reason = f"Kafka deleted {lost} messages that no worker had scored; see its retention"
        log.error("%s", reason)
        rejection = Rejection(at=datetime.now(UTC), reason=reason, device=None)
        return new, change_to_reject(store, rejection.at.isoformat(), "retention", rejection, lost)

    accounted = store.offsets.update(topic.name, account)
    assert accounted
    topic.delete_before(accounted.offsets)
