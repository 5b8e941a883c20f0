"""These functions turn settings into stores, queues and screeners."""

import ssl
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import SecretStr

from epivox.cli.options import needs_extra
from epivox.cli.settings import Settings, load_settings
from epivox.errors import InputError, UnavailableError

with needs_extra("server"):
    from epivox.model import Screener
    from epivox.store import Store, migrations

if TYPE_CHECKING:
    from epivox.store.redis import RedisStore
    from epivox.streams.archive import Archive
    from epivox.streams.queues.kafka import KafkaJournal, KafkaQueue
    from epivox.surveillance.journal import Journal

T = TypeVar("T")


def wait_for(connect: Callable[[], T]) -> T:
    """Call `connect` until it succeeds, since a cluster's services may start in any order."""
    from epivox.retries import retrying

    return retrying(connect, pause_s=1)()


def sqlite_store(settings: Settings) -> Store:
    from epivox.store.sqlite import SqliteStore

    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    return SqliteStore(settings.sqlite_file)


def redis_store(settings: Settings) -> "RedisStore":
    with needs_extra("cluster"):
        from epivox.store.redis import RedisStore

    if settings.redis_url is None:
        raise InputError("set EPIVOX_REDIS_URL, such as redis://:PASSWORD@127.0.0.1:6379")
    return RedisStore(
        settings.redis_url.get_secret_value(),
        settings.redis_sentinels,
        _revealed(settings.redis_sentinel_password),
        may_forget=settings.redis_may_forget,
    )


def open_store(settings: Settings, *, create: bool = False) -> Store:
    """Open the store that the settings name. A mistyped name must not pass for an empty store."""
    store: Store | None = None
    if settings.redis_url:
        store = redis_store(settings)
    elif create or settings.sqlite_file.exists():
        store = sqlite_store(settings)
    if store and migrations.exists(store):
        return store
    if not (store and create):
        hint = "check EPIVOX_REDIS_URL" if store else "name its folder with --data"
        raise InputError(f"{settings.store_name} holds no store: {hint}")
    print(f"Creating a new store in {settings.store_name}.", file=sys.stderr, flush=True)
    return store


def local_store(settings: Settings) -> Store:
    store = open_store(settings.model_copy(update={"redis_url": None}), create=True)
    migrations.prepare(store)
    return store


def cluster_store(settings: Settings) -> Store:
    """Open Redis for a server, which must not start if Redis can forget what it was told."""
    store = redis_store(settings)
    if not settings.redis_may_forget and (unsafe := store.unsafe_settings()):
        raise InputError(f"Redis can forget counted screenings: set {', '.join(unsafe)}")
    migrations.prepare(store)
    return store


def chosen_settings(data: Path | None) -> Settings:
    """Return the settings of the configured cluster, or of the folder that `--data` names."""
    settings = load_settings(data=data)
    return settings.model_copy(update={"redis_url": None}) if data else settings


def chosen_store(data: Path | None, *, create: bool = False) -> Store:
    store = open_store(chosen_settings(data), create=create)
    migrations.prepare(store)
    return store


@contextmanager
def journalled_store(data: Path | None, *, create: bool = False) -> Iterator[Store]:
    """Lend the store, and then get its events into the journal, so that no restore undoes them.

    In a cluster the gateways and workers copy them, since a command may not reach Kafka.
    """
    from epivox.surveillance.journal import write_journal

    settings, store = chosen_settings(data), chosen_store(data, create=create)
    earlier = store.events.all(limit=1)
    yield store
    if not settings.redis_url:
        write_journal(store, journal(settings))
    latest, deadline = store.events.all(limit=1).keys() - earlier, time.monotonic() + 3
    while any(map(store.events.get, latest)) and time.monotonic() < deadline:
        time.sleep(0.1)


def archive(settings: Settings) -> "Archive":
    from epivox.streams.archive import Archive

    return Archive(settings.data / "kept", settings.keep_audio_days)


def kafka(settings: Settings) -> tuple["KafkaQueue", "KafkaJournal"]:
    with needs_extra("cluster"):
        from epivox.streams.queues.kafka import KafkaJournal, KafkaQueue
        from epivox.streams.queues.kafka_clients import Access, Brokers
        from epivox.streams.queues.topic import Topic

    secure = settings.kafka_tls or settings.kafka_ca_file or settings.kafka_username
    access = Access(
        ssl.create_default_context(cafile=settings.kafka_ca_file) if secure else None,
        settings.kafka_username,
        _revealed(settings.kafka_password),
        settings.kafka_mechanism,
    )
    brokers = Brokers(settings.kafka, access)
    screenings = Topic(brokers, settings.topic, settings.partitions)
    return KafkaQueue(screenings), KafkaJournal(Topic(brokers, f"{settings.topic}.journal"))


def journal(settings: Settings) -> "Journal":
    from epivox.streams.queues.journal_file import JournalFile

    return kafka(settings)[1] if settings.redis_url else JournalFile(settings.journal_file)


def join_cluster(settings: Settings) -> tuple[Store, "KafkaQueue", "Journal"]:
    """Wait for Redis and Kafka, and start what every gateway and worker does in the background."""
    from epivox.surveillance.journal import follow_journal
    from epivox.workers.background import repeat
    from epivox.workers.upkeep import PERIOD_S, start_bookkeeping

    store, (queue, journal) = wait_for(lambda: cluster_store(settings)), kafka(settings)

    def create_topics() -> None:
        queue.topic.create()
        journal.topic.create()

    wait_for(create_topics)
    wait_for(queue.topic.upgrade)
    with suppress(UnavailableError):  # the bookkeeping tries again, and says what is wrong
        follow_journal(store, journal)
    repeat(create_topics, pause_s=PERIOD_S / 2)  # a broker may come back without them
    start_bookkeeping(store, journal)
    return store, queue, journal


def screeners(settings: Settings) -> list[Screener]:
    with needs_extra("server"):
        from epivox.model.loading import load_screeners

    return load_screeners(settings.models, settings.device)


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
