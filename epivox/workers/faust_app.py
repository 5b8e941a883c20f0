"""This Faust app runs the handler.

Faust acknowledges a message even when its agent raises, and may commit past one that is still in
progress. So there is one agent, it takes one message at a time, it acknowledges by hand after the
result is durable, and no exception leaves it.
"""

import asyncio
import logging
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import faust
from faust.transport.drivers.aiokafka import Consumer
from faust.types import TP

from epivox.streams.queues.kafka import KafkaQueue
from epivox.streams.queues.kafka_clients import MAX_BATCH_BYTES, Access
from epivox.workers.watchdog import Watchdog

log = logging.getLogger(__name__)

_POLL_INTERVAL_S = 20 * 86_400
"""Past this, a worker would stay alive and never rejoin its group. So it exits before then."""


class _Consumer(Consumer):
    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Start a partition from its beginning if the committed offset lies past its end.

        That offset is from an earlier life of the topic, and Faust would drop all below it.
        """
        committed = await super().seek_to_committed()
        ends = await self.highwaters(*committed) if committed else {}
        if stale := [part for part, at in committed.items() if at and at > ends[part]]:
            await self._thread.seek_to_beginning(*stale)
        return {**committed, **dict.fromkeys(stale, 0)}


class Worker(faust.Worker):
    def start_afresh(self) -> NoReturn:
        """Replace this process with a new one, unless it has been told to stop."""
        if self.should_stop:
            os._exit(int(self.crashed))
        os.execv(sys.executable, sys.orig_argv)


def make_worker(
    queue: KafkaQueue, handle: Callable[[bytes], None], watchdog: Watchdog, heartbeat: Path | None
) -> Worker:
    """Make a worker that consumes the topic once it runs. Each message touches `heartbeat`."""
    topic, loop = queue.topic, asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    app = faust.App(
        queue.group,
        loop=loop,
        broker=f"kafka://{topic.brokers.answering}",  # it learns of the others from this one
        broker_client_id=watchdog.client_id,
        broker_credentials=_credentials(topic.brokers.access),
        broker_commit_interval=1,
        broker_session_timeout=15,
        broker_request_timeout=20,  # so long does a silent broker hold it up
        broker_max_poll_interval=_POLL_INTERVAL_S,
        broker_max_poll_records=4,
        stream_buffer_maxsize=16,  # the default would hold gigabytes of audio
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=MAX_BATCH_BYTES,
        topic_allow_declare=False,
        topic_disable_leader=True,
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
    )
    app.transport.Consumer = _Consumer  # type: ignore[misc]

    async def score(stream: Any) -> None:  # Faust's stream type leaves out `noack`
        async for event in stream.noack().events():
            watchdog.busy, watchdog.read[event.message.partition] = True, event.message.offset + 1
            try:
                if event.message.value is not None:
                    async with asyncio.timeout(_POLL_INTERVAL_S / 2):
                        await asyncio.to_thread(handle, event.message.value)
                if heartbeat:
                    heartbeat.touch()
            except BaseException:
                log.exception("leaving without acknowledging the message")
                os._exit(1)
            await stream.ack(event)
            watchdog.busy = False

    app.agent(app.topic(topic.name), name="score", concurrency=1)(score)
    worker = Worker(app, loop=loop, quiet=True, redirect_stdouts=False, override_logging=False)
    worker.spinner = None  # it writes a terminal's codes into the log
    return worker


def _credentials(access: Access) -> faust.SASLCredentials | faust.SSLCredentials | None:
    """Return Faust's credentials, which must hold the TLS context.

    If the app were given the context instead, it would ignore it and send the password bare.
    """
    if access.username is None:
        return faust.SSLCredentials(access.tls) if access.tls else None
    return faust.SASLCredentials(
        username=access.username,
        password=access.password,
        ssl_context=access.tls,
        mechanism=access.mechanism,
    )
