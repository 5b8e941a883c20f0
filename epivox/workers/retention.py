"""Workers delete from Kafka the audio whose result is in the store, and notice what Kafka lost.

An offset may stem from an earlier life of the topic, and a result may have left the store since it
was written. So each message is read back and looked up before it is deleted.
"""

import logging
import time
from collections.abc import Mapping

from epivox.errors import InputError
from epivox.messages import Screening
from epivox.store import Change, Store
from epivox.store.records import Offsets
from epivox.streams.queues.kafka import KafkaQueue, Partition, Progress
from epivox.streams.queues.topic import Message
from epivox.surveillance.health import change_to_count_rejections
from epivox.surveillance.journal import Journal, write_journal
from epivox.surveillance.losses import change_to_report_gap, find_losses, note_place
from epivox.workers.scoring import message_digest

log = logging.getLogger(__name__)

_READ_FOR_S = 8
_DIRECT = "if any program writes to Kafka directly, it should send its latest messages again"


def account_for_topic(store: Store, queue: KafkaQueue) -> Progress:
    """Report what the topic has lost. Call it before a worker reads, which steps over a gap.

    Screenings that came through a gateway are named one by one. Of others, only offsets tell.
    """
    old, unchanged = store.offsets.watch(queue.topic.name)
    topic_id, parts = progress = queue.progress()
    named = find_losses(store, queue.missing, backlog=progress.waiting > 3 * len(parts))
    known = old.offsets if old else {number: part.first for number, part in parts.items()}
    replaced = old is not None and old.topic_id not in (None, topic_id)
    if replaced or any(part.end < known.get(number, 0) for number, part in parts.items()):
        what = "was replaced" if replaced else "went back to an earlier state"
        known, change = {}, change_to_report_gap(store, f"the topic {what}; {_DIRECT}")
    else:
        change = _change_to_report_deleted(store, known, parts, named)
    done = {n: max(part.first, part.scored, known.get(n, 0)) for n, part in parts.items()}
    if (new := Offsets(offsets=done, topic_id=topic_id)) != old:
        store.commit(store.offsets.change_to_put(queue.topic.name, new) + unchanged + change)
    return progress


def clear_topic(store: Store, queue: KafkaQueue, journal: Journal) -> None:
    """Delete what the workers have passed. What the store lacks of it is queued again first."""
    topic_id, parts = account_for_topic(store, queue)
    write_journal(store, journal)  # so that a store which goes back later is found out
    store.await_replicas()
    checked, again, deadline = {}, 0, time.monotonic() + _READ_FOR_S
    for message in queue.topic.read({n: range(p.first, p.scored) for n, p in parts.items()}):
        again += _queue_again_if_unfinished(store, queue, message)
        checked[message.partition] = message.offset + 1
        if time.monotonic() > deadline:
            break
    if again:
        log.warning("%d messages were passed over or forgotten, and are queued again", again)
    now = queue.topic.spans()
    same = now.topic_id == topic_id and all(now.offsets[n].stop >= parts[n].end for n in checked)
    if checked and same:
        queue.topic.delete_before(checked)


def _change_to_report_deleted(
    store: Store, known: Mapping[int, int], parts: Mapping[int, Partition], named: int
) -> Change:
    """Kafka forgets a group's offsets after a week without workers, so `known` has them too."""
    gaps = [part.first - max(part.scored, known.get(n, 0)) for n, part in parts.items()]
    if not (deleted := sum(gap for gap in gaps if gap > 0)):
        return Change()
    change = change_to_count_rejections(store, "retention", deleted)
    # The workers' last tick in each partition may be among them. Beside named losses, it is.
    if not named or deleted > named + len(parts):
        reason = f"Kafka deleted up to {deleted - named} messages that no worker had scored"
        change += change_to_report_gap(store, f"{reason}; see its retention")
    return change


def _queue_again_if_unfinished(store: Store, queue: KafkaQueue, message: Message) -> bool:
    if message.value is None:
        return False
    try:
        key = Screening.unpack(message.value).key
    except InputError:
        key = None
    if (key and store.is_marked(key)) or store.rejections.get(message_digest(message.value)):
        return False
    place = queue.put_message(message.key, message.value)
    if key:
        note_place(store, key, place)
    return True
