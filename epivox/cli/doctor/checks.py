"""`epivox doctor` runs these checks. It starts nothing, and creates or upgrades no store."""

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from epivox.cli import adapters
from epivox.cli.settings import Settings
from epivox.errors import InputError, UnavailableError
from epivox.files import is_nearly_full
from epivox.store import Store, migrations
from epivox.store.base import ONLY
from epivox.streams.queues.spool import Spool
from epivox.streams.visit.script import ENGLISH, read_prompts
from epivox.surveillance import health
from epivox.surveillance.alerts.episodes import episodes
from epivox.surveillance.alerts.webhooks import list_webhooks

if TYPE_CHECKING:
    from epivox.store.redis import RedisStore

_LONG_BACKLOG = 1000  # about a minute of one worker


class Finding(NamedTuple):
    fact: str
    remedy: str | None = None
    """It is None if all is well."""


Findings = Iterator[Finding]


def examine(settings: Settings) -> Findings:
    yield from _attempt(_files(settings), "correct the settings models and prompts")
    yield from _exposure(settings)
    if settings.redis_url:
        remedy = "start Redis, or correct redis_url: its host, its password, and rediss:// for TLS"
        yield from _attempt(_redis(adapters.redis_store(settings)), remedy)
        remedy = "start Kafka and a gateway, or correct kafka, kafka_ca_file and kafka_password"
        yield from _attempt(_kafka(settings), remedy)
    elif settings.sqlite_file.exists():
        remedy = "if the file is damaged, run epivox restore into a new folder"
        yield from _attempt(_machine(settings), remedy)
    else:
        remedy = "start epivox serve, or name its folder with --data, or set EPIVOX_REDIS_URL"
        yield Finding(f"{settings.data} holds no store", remedy)


def _attempt(findings: Findings, remedy: str) -> Findings:
    try:
        yield from findings
    except (InputError, UnavailableError, OSError) as error:
        yield Finding(str(error), remedy)


def _judge(fine: object, fact: str, remedy: str) -> Finding:
    return Finding(fact, None if fine else remedy)


def _files(settings: Settings) -> Findings:
    names = settings.models + settings.shadow_models
    for screener in adapters.screeners(settings.model_copy(update={"models": names})):
        yield Finding(f"Model {screener.description.name} {screener.description.version} loads")
    yield Finding(f"Prompts in {read_prompts(settings.prompts or ENGLISH).language} are whole")


def _exposure(settings: Settings) -> Findings:
    local = settings.host in ("localhost", "::1") or settings.host.startswith("127.")
    secure = settings.tls_certificate or str(settings.public_url).startswith("https://")
    yield _judge(
        local or secure,
        f"Servers listen on {settings.host}, {'behind' if secure else 'without'} HTTPS",
        "set tls_certificate and tls_key, or set public_url to your HTTPS proxy's address",
    )


def _machine(settings: Settings) -> Findings:
    folder = settings.data
    private = not folder.stat().st_mode & 0o077
    yield _judge(private, f"{folder} is {'' if private else 'not '}private", f"chmod 700 {folder}")
    if not os.access(folder, os.W_OK):
        yield Finding(f"{folder} cannot be written", "run epivox as the folder's owner")
    yield _judge(
        not is_nearly_full(folder),
        f"Its disk has {shutil.disk_usage(folder).free / 1e9:.1f} GB free",
        "free some space: uploads are refused until then",
    )
    yield from _work(adapters.sqlite_store(settings), "start epivox serve")
    yield _backlog(Spool(folder / "spool").waiting(), "raise jobs, or move to a cluster")


def _redis(store: "RedisStore") -> Findings:
    info, unsafe = store.server_state(), store.unsafe_settings()
    version = str(info["redis_version"])
    yield _judge(
        int(version.split(".")[0]) >= 7, f"Redis {version} answers", "use Redis 7 or later"
    )
    if unsafe:
        yield Finding("Redis can forget counted screenings", f"set {', '.join(unsafe)}")
    if info.get("aof_last_write_status", "ok") != "ok":
        yield Finding("Redis cannot write to its disk", "free some space there")
    yield _judge(
        info["used_memory"] < 0.9 * (info.get("maxmemory") or info["total_system_memory"]),
        f"Redis uses {info['used_memory'] / 1e6:.0f} MB",
        "give it more memory: when it is full, nothing is counted",
    )
    if (skew_s := abs(info["server_time_usec"] / 1e6 - time.time())) > 30:
        yield Finding(f"Redis's clock is {skew_s:.0f} s from this one", "run NTP on each machine")
    yield from _work(store, "start epivox worker")


def _kafka(settings: Settings) -> Findings:
    topic = adapters.kafka_topic(settings)
    from epivox.streams.queues.kafka import MAX_BATCH_BYTES, RETENTION_MS

    yield _backlog(topic.waiting(), "add workers, up to one for each partition")
    found = topic.configs()
    kept_ms, copies = int(found["retention.ms"]), int(found["min.insync.replicas"])
    for name, fine, wanted, risk in (
        ("max.message.bytes", int(found["max.message.bytes"]) >= MAX_BATCH_BYTES, MAX_BATCH_BYTES,
         "long screenings are refused"),
        ("retention.ms", kept_ms < 0 or kept_ms >= RETENTION_MS // 4, RETENTION_MS,
         "audio may be deleted unscored"),
        ("retention.bytes", int(found["retention.bytes"]) < 0, -1, "audio may be deleted unscored"),
        ("segment.ms", int(found["segment.ms"]) <= 3_600_000, 600_000,
         "scored audio stays on the brokers' disks"),
        ("flush.messages", copies > 1 or found["flush.messages"] == "1", 1,
         "a power cut can lose accepted screenings"),
    ):  # fmt: skip
        if not fine:
            fact = f"The topic's {name} is {found[name]}: {risk}"
            yield Finding(fact, f"set it to {wanted} with kafka-configs.sh")


def _backlog(waiting: int, remedy: str) -> Finding:
    return _judge(waiting < _LONG_BACKLOG, f"Messages waiting: {waiting}", remedy)


def _work(store: Store, start: str) -> Findings:
    if migrations.is_used_by_earlier_release(store):
        remedy = "stop the earlier release and start this one, which upgrades the store"
        yield Finding("The store has the format of an earlier release", remedy)
        return
    migrations.prepare(store)
    now, workers = datetime.now(UTC), len(health.live_workers(store))
    yield _judge(workers, f"Workers alive: {workers}", start)
    if workers and (latest := store.latest_pass.get(ONLY)):
        yield _judge(
            now - latest.at < timedelta(seconds=600 + 60 * latest.seconds),
            f"Detection last ran at {latest.at:%Y-%m-%d %H:%M} UTC",
            'look for "detect failed" in the log',
        )
    rejections = store.rejections.all(limit=1000).values()
    lately = Counter(one.reason for one in rejections if now - one.at < timedelta(days=1))
    for reason, count in lately.most_common(3):
        yield Finding(
            f"Rejected in the last day, {count} times: {reason}",
            "find the sender on the dashboard's Devices page; it may send them again",
        )
    for one in episodes(store):
        if one.state == "open" and one.device and not one.acknowledged_by:
            trouble = "is silent" if one.kind == "silent" else "differs from its region"
            remedy = "check its power, network and microphone, and acknowledge the notice"
            yield Finding(f"Device {one.device} {trouble} since {one.onset}", remedy)
    for hook in list_webhooks(store):
        if hook.error:
            remedy = f"mend its receiver, or run epivox webhook remove {hook.id}"
            yield Finding(f"Webhook {hook.id} fails: {hook.error}", remedy)
