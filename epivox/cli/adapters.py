"""These functions turn settings into stores, queues and screeners."""

import logging
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from epivox.cli.options import needs_extra
from epivox.cli.settings import Settings, load_settings
from epivox.errors import InputError

with needs_extra("server"):
    from epivox.model import Screener
    from epivox.store import Store, migrations

if TYPE_CHECKING:
    from epivox.store.redis import RedisStore
    from epivox.streams.archive import Archive
    from epivox.streams.queues.kafka import Topic

log = logging.getLogger(__name__)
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
    return RedisStore(settings.redis_url.get_secret_value())


def local_store(settings: Settings) -> Store:
    store = sqlite_store(settings)
    migrations.prepare(store)
    return store


def cluster_store(settings: Settings) -> Store:
    store = redis_store(settings)
    migrations.prepare(store)
    if unsafe := store.unsafe_settings():
        log.warning("Redis can forget counted screenings; set %s", ", ".join(unsafe))
    return store


def chosen_settings(data: Path | None) -> Settings:
    """Return the settings of the configured cluster, or of the folder that `--data` names."""
    settings = load_settings(data=data)
    return settings.model_copy(update={"redis_url": None}) if data else settings


def chosen_store(data: Path | None) -> Store:
    settings = chosen_settings(data)
    return cluster_store(settings) if settings.redis_url else local_store(settings)


def archive(settings: Settings) -> "Archive":
    from epivox.streams.archive import Archive

    return Archive(settings.data / "kept", settings.keep_audio_days)


def kafka_topic(settings: Settings) -> "Topic":
    with needs_extra("cluster"):
        from epivox.streams.queues.kafka import Access, Topic

    secure = settings.kafka_tls or settings.kafka_ca_file or settings.kafka_username
    access = Access(
        ssl.create_default_context(cafile=settings.kafka_ca_file) if secure else None,
        settings.kafka_username,
        settings.kafka_password.get_secret_value() if settings.kafka_password else None,
        settings.kafka_mechanism,
    )
    return Topic(settings.kafka, settings.topic, access)


def cluster_topic(settings: Settings) -> "Topic":
    topic = kafka_topic(settings)
    wait_for(lambda: topic.create(settings.partitions))
    return topic


def screeners(settings: Settings) -> list[Screener]:
    with needs_extra("server"):
        from epivox.model.loading import load_screeners

    return load_screeners(settings.models, settings.device)
