"""This Faust app runs the handler.

Faust acknowledges a message even when its agent raises, and may commit past one that is still in
progress. So there is one agent, it takes one message at a time, it acknowledges by hand after the
result is durable, and no exception leaves it.
"""

import asyncio
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import faust

from epivox.streams.queues.kafka import MAX_BATCH_BYTES, Access, Topic

log = logging.getLogger(__name__)

_POLL_INTERVAL_S = 20 * 86_400
"""Past this, a worker would stay alive and never rejoin its group. So it exits before then."""


def run_worker(topic: Topic, handle: Callable[[bytes], None], heartbeat: Path | None) -> NoReturn:
    """Consume the topic until a signal ends the process. Each message touches `heartbeat`."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    app = faust.App(
        topic.group,
        loop=loop,
        broker=[f"kafka://{server}" for server in topic.servers],
        broker_credentials=_credentials(topic.access),
        broker_commit_interval=1,
        broker_session_timeout=15,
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

    async def score(stream: Any) -> None:  # Faust's stream type leaves out `noack`
        async for event in stream.noack().events():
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

    app.agent(app.topic(topic.name), name="score", concurrency=1)(score)
    worker = faust.Worker(
        app, loop=loop, quiet=True, redirect_stdouts=False, override_logging=False
    )
    worker.spinner = None  # it writes a terminal's codes into the log
    worker.execute_from_commandline()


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
