"""`epivox doctor` runs these checks. It starts nothing, and creates or upgrades no store."""

import os
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from epivox.cli import adapters
from epivox.cli.settings import Settings
from epivox.errors import InputError, UnavailableError
from epivox.store import Store, migrations
from epivox.store.base import ONLY
from epivox.streams.queues.spool import Spool
from epivox.streams.visit.prompt_files import NotRecordedError, find_prompt_files
from epivox.streams.visit.prompts import read_languages
from epivox.surveillance import health
from epivox.surveillance.alerts.episodes import episodes
from epivox.surveillance.alerts.webhooks import list_webhooks
from epivox.surveillance.readiness import obstacles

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
        yield from _attempt(
            _redis(adapters.redis_store(settings)),
            "see the page on upgrading and backups in docs/operations.md",
        )
        yield from _attempt(_kafka(settings), "correct kafka_ca_file")
    elif settings.sqlite_file.exists():
        remedy = "if the file is damaged, run epivox restore into a new folder"
        yield from _attempt(_machine(settings), remedy)
    else:
        remedy = "start epivox serve, or name its folder with --data, or set EPIVOX_REDIS_URL"
        yield Finding(f"{settings.data} holds no store", remedy)


def _attempt(findings: Findings, remedy: str) -> Findings:
    try:
        yield from findings
    except UnavailableError as error:
        yield Finding(str(error), error.remedy)
    except (InputError, OSError) as error:
        yield Finding(str(error), remedy)


def _judge(fine: object, fact: str, remedy: str) -> Finding:
    return Finding(fact, None if fine else remedy)


def _files(settings: Settings) -> Findings:
    names = settings.models + settings.shadow_models
    for screener in adapters.screeners(settings.model_copy(update={"models": names})):
        yield Finding(f"Model {screener.description.name} {screener.description.version} loads")
    for folder, prompts in read_languages(settings.prompts, settings.languages).items():
        fact = f"Prompts in {prompts.language} are whole"
        fact += "" if prompts.is_full else " in format 1, which has no questions"
        fact += "" if prompts.checked else ", but no speaker of it has checked them"
        try:
            find_prompt_files(folder, prompts)
        except NotRecordedError:
            yield Finding(f"{fact}. They have no recordings, so no telephone offers them")
        except InputError as error:
            yield Finding(str(error), "mend the recordings, or delete them if nobody telephones")
        else:
            yield Finding(fact)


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
    yield Finding(f"Its disk has {shutil.disk_usage(folder).free / 1e9:.1f} GB free")
    spool = Spool(folder / "spool", beside_store=True)
    yield from _work(adapters.sqlite_store(settings), spool.check)
    yield _backlog(spool.waiting(), "raise jobs, or move to a cluster")


def _redis(store: "RedisStore") -> Findings:
    info = store.server_state()
    version = str(info["redis_version"])
    yield _judge(
        int(version.split(".")[0]) >= 7, f"Redis {version} answers", "use Redis 7 or later"
    )
    if info.get("aof_last_write_status", "ok") != "ok":
        yield Finding("Redis cannot write to its disk", "free some space there")
    yield _judge(
        info["used_memory"] < 0.9 * (info.get("maxmemory") or info["total_system_memory"]),
        f"Redis uses {info['used_memory'] / 1e6:.0f} MB",
        "give it more memory: when it is full, nothing is counted",
    )
    if (skew_s := abs(info["server_time_usec"] / 1e6 - time.time())) > 30:
        yield Finding(f"Redis's clock is {skew_s:.0f} s from this one", "run NTP on each machine")
    yield from _work(store)


def _kafka(settings: Settings) -> Findings:
    queue, journal = adapters.kafka(settings)
    from epivox.streams.queues.kafka_clients import MAX_BATCH_BYTES

    queue.check()
    journal.topic.check()
    yield _backlog(queue.waiting(), "add workers, up to one for each partition")
    found = queue.topic.configs()
    copies = int(found["min.insync.replicas"])
    for name, fine, wanted, risk in (
        ("max.message.bytes", int(found["max.message.bytes"]) >= MAX_BATCH_BYTES, MAX_BATCH_BYTES,
         "long screenings are refused"),
        ("retention.ms", int(found["retention.ms"]) < 0, -1, "audio may be deleted unscored"),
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


def _work(store: Store, check_queue: Callable[[], None] | None = None) -> Findings:
    if migrations.is_used_by_earlier_release(store):
        remedy = "stop the earlier release and start this one, which upgrades the store"
        yield Finding("The store has the format of an earlier release", remedy)
        return
    if migrations.exists(store):
        migrations.prepare(store)
    for fact, remedy in obstacles(store, check_queue):
        yield Finding(fact[0].upper() + fact[1:], remedy)
    now, workers = store.clock.now(), len(health.live_workers(store))
    if workers:
        yield Finding(f"Workers alive: {workers}")
    yield from _losses(store)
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


def _losses(store: Store) -> Findings:
    if total := store.losses.count():
        reasons = dict.fromkeys(one.reason for one in store.losses.all(limit=1000).values())
        yield Finding(
            f"Lost screenings: {total} ({'; or '.join(list(reasons)[:3])})",
            "epivox losses lists them. Have their devices send them again, or add --dismiss",
        )
    if held := store.held.count():
        remedy = "correct the sender's clock, and give their day on the dashboard's Devices page"
        yield Finding(f"Screenings held for an impossible or doubtful time: {held}", remedy)
