"""What the release really stored comes through whole: on one machine, in Redis and in backups.

Counts never change in an upgrade. If a figure derived from them is to change, say so in the
changelog, and name it in `ADDED_OR_CHANGED`.
"""

import itertools
import shutil
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from fastapi.testclient import TestClient

from epivox.dashboards.routes import dashboard_routes
from epivox.model.folder import SHIPPED, ModelManifest, read_manifest
from epivox.store import loading, migrations
from epivox.store.backup import restore_backup, write_backup
from epivox.store.migrations import format1
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from epivox.streams.telephony.callers import caller_tokens
from epivox.surveillance.alerts.monitor import run_pass
from epivox.web import create_app
from tests.support.deployments import Cluster, SingleMachine, bearer
from tests.support.programs import EPIVOX, clean_env, epivox, eventually, redis_server
from tests.surveillance.agency import FLAG, Agency, ago

ADDED_OR_CHANGED = {"new", "advice", "gives_prevalence", "trusted", "language", "parts"}
ADDED_OR_CHANGED |= {
    name + end for name in ("ili", "ari") for end in ("", "_count", "_low", "_high")
}
NEW_HOARSENESS = read_manifest(SHIPPED / "hoarseness", ModelManifest).description.version
RATES = [
    *(f"rates?{query}" for query in ("", "region=land", "region=south&resolution=mmwr_week")),
    *(f"rates?region=land&as_of={ago(days)}" for days in (1, 3, 5, 440)),
    "rates?model_version=2%2Blab",
    "overview?model=simulated",
    "alerts",
    "regions",
    "accuracy",
]
QUESTIONS = {
    "viewer": RATES,
    "analyst": [*RATES, "rates?resolution=hour", "rates?channel=telephone", "held", "devices"],
}


def python_of(released, *args):
    done = subprocess.run([*released[:-2], *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def give_past(released, place):
    """Return the referral code of a screening that has a laboratory result."""
    return python_of(released, Path(__file__).with_name("past.py"), place)


def answers(client, tokens):
    found = {
        (role, path): client.get(f"/v1/{path}", headers=bearer(tokens[role]))
        .raise_for_status()
        .json()
        for role, paths in QUESTIONS.items()
        for path in paths
    }
    for role in QUESTIONS:  # the order of these is no part of what is stored
        found[role, "alerts"]["alerts"].sort(key=lambda one: one["id"])
        # A later hoarseness joins the release's, whose own validation now gives no prevalence.
        accuracy = found[role, "accuracy"]["accuracy"]
        accuracy[:] = (one for one in accuracy if one["model_version"] != NEW_HOARSENESS)
        accuracy[:] = (one for one in accuracy if one["model"] != "symptoms")
        accuracy.sort(key=str)
    for row in (row for answer in found.values() for row in answer.get("rows", ())):
        if row["model"] == "hoarseness":
            row["status"] = row["status"].replace("too_few", "not_validated")
    return found


def flattened(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    parts = (flattened(one, (*path, key)) for key, one in items if key not in ADDED_OR_CHANGED)
    return {key: one for part in parts for key, one in part.items()}


def assert_same(found, expected):
    """Floating-point sums may differ in their last digits, and nothing else may."""
    found, expected = flattened(found), flattened(expected)
    unmatched = sorted(found.keys() ^ expected.keys(), key=str)[:10]  # pytest's diff takes an hour
    assert not unmatched
    for path, value in expected.items():
        assert found[path] == value or found[path] == pytest.approx(value, abs=1e-9), path


@contextmanager
def dashboard_of(store):
    with TestClient(create_app(dashboard_routes(store))) as client:
        yield client


def use(site, released, generated, place):
    """Use a running site of the release, and note what it then shows."""
    code = give_past(released, place)
    tokens = {role: site.add_token(role) for role in QUESTIONS}
    device, day = site.add_device("clinic", "north"), datetime.now(UTC) - timedelta(3)
    options = "--url", site.gateway, "--token", device, "--recorded-at", day.isoformat()
    site.cli("send", *generated[:2], *options)
    results = site.answers(device, site.send(device, generated[:4]))
    since = datetime.now(UTC)
    eventually(lambda: datetime.fromisoformat(site.get("/v1/me")["latest_pass"]["at"]) > since)
    with httpx.Client(base_url=site.dashboard) as client:
        shown = answers(client, tokens)
    assert {"alert", "watch"} <= {one["kind"] for one in shown["analyst", "alerts"]["alerts"]}
    site.cli("backup", "site.epivox")
    return SimpleNamespace(**locals())


def assert_it_goes_on(site, before, generated, waiting):
    """Results, codes, tokens and repeats all work, and each waiting screening counts once."""
    live = [one["name"] for one in site.get("/v1/models")["models"] if one["state"] == "live"]
    assert (live[0], live[-1]) == ("hoarseness", "symptoms")
    assert_same(site.answers(before.device, [one["id"] for one in before.results]), before.results)
    assert all(one["results"] for one in site.answers(before.device, waiting))
    again = site.cli("send", *generated[:4], "--url", site.gateway, "--token", before.device)
    assert again.stdout.count("already sent") == 4
    assert site.counts("north")["screened"] == 4 + len(waiting)
    site.cli("withdraw", before.results[0]["referral_code"])
    assert site.counts("north")["screened"] == 3 + len(waiting)
    site.cli("withdraw", before.code)
    tested = [one for one in site.get("/v1/accuracy")["accuracy"] if one["source"] == "laboratory"]
    assert [one["positives"] + one["negatives"] for one in tested] == [7]


@pytest.fixture(scope="module")
def old_machine(tmp_path_factory, released, generated):
    with SingleMachine(tmp_path_factory.mktemp("old"), released) as site:
        return use(site.start(), released, generated, site.data / "epivox.sqlite")


def test_a_data_folder_comes_through(old_machine, released, generated, tmp_path):
    shutil.copytree(old_machine.site.data, tmp_path / "data")
    with SingleMachine(tmp_path) as site:
        assert "an earlier release" in site.cli("doctor", check=False).stdout
        with httpx.Client(base_url=site.start().dashboard) as client:
            assert_same(answers(client, old_machine.tokens), old_machine.shown)
        site.workers[0].kill()
        put = (
            "import sys, pathlib; from tests.support.builders import screening;"
            "from epivox.streams.spool import Spool; audio = open(sys.argv[2], 'rb').read();"
            "Spool(pathlib.Path(sys.argv[1])).put(screening(audio, id='waits', device='clinic'))"
        )
        python_of(released, "-c", put, site.spool, generated[4])
        assert_it_goes_on(site.start(), old_machine, generated, ["waits"])

    with Agency(store := SqliteStore(site.data / "epivox.sqlite")) as agency:
        agency.model = agency.model.model_copy(update={"version": "1+lab"})  # as in past.py
        visit = agency.screen(FLAG, id="again", callers=caller_tokens(store, "2025550177"))
        assert store.results.get(visit.key).entries[0].repeat
    refused = epivox("device", "list", "--data", site.data, command=released, check=False)
    assert "the store has format 2" in refused.stderr


def test_a_backup_comes_through_into_either_store_and_its_next_backup(old_machine, store, tmp_path):
    restore_backup(store, old_machine.site.folder / "site.epivox")
    write_backup(store, tmp_path / "again")
    restore_backup(copy := SqliteStore(tmp_path / "copy.sqlite"), tmp_path / "again")
    for one in store, copy:
        with dashboard_of(one) as client:
            assert_same(answers(client, old_machine.tokens), old_machine.shown)
            run_pass(one)
            assert_same(answers(client, old_machine.tokens), old_machine.shown)


def test_a_cluster_comes_through_while_its_old_processes_still_run(
    released, kafka, generated, tmp_path
):
    with redis_server(tmp_path) as server, Cluster(tmp_path, kafka, server) as site:
        site.command = released
        before = use(site.start(workers=1), released, generated, server.url)
        # Redis loads what it has saved, under another name so that the cluster stays as it is.
        with RedisStore(server.url).connection() as client:
            client.save()
        (tmp_path / "copy").mkdir()
        shutil.copy(tmp_path / "dump.rdb", tmp_path / "copy")
        with redis_server(tmp_path / "copy", "--appendonly", "no") as copy:
            migrations.prepare(store := RedisStore(copy.url))
            with dashboard_of(store) as client:
                assert_same(answers(client, before.tokens), before.shown)

        with site.paused():
            waiting = site.send(before.device, generated[4:10])
            site.command = EPIVOX
            site.cli("device", "list")
        eventually(lambda: "trying again" in site.workers[0].log.read_text())
        assert site.post(before.device, generated[10].read_bytes()).status_code == 503
        for old in site.processes:
            old.kill()
        assert_it_goes_on(site.start(workers=1), before, generated, waiting)
        refused = epivox("device", "list", env=site.env, command=released, check=False)
        assert "the store has format 2" in refused.stderr


@pytest.fixture(params=["sqlite", "redis"])
def old_stores(request, released, tmp_path):
    """Yields copies of one store of the release, each with the settings that name it."""
    if request.param == "sqlite":
        give_past(released, tmp_path / "old")
    else:
        url = request.getfixturevalue("shared_redis").url
        with RedisStore(f"{url}/2").connection() as source:
            source.flushall()
            give_past(released, f"{url}/2")

    def copies():
        for number in itertools.count():
            if request.param == "sqlite":
                (folder := tmp_path / str(number)).mkdir()
                for file in tmp_path.glob("old*"):
                    shutil.copy(file, folder / file.name.replace("old", "epivox.sqlite"))
                yield SqliteStore(folder / "epivox.sqlite"), {"EPIVOX_DATA": str(folder)}
            else:
                with (store := RedisStore(url)).connection() as client:
                    client.flushdb()
                    for name in source.keys():  # noqa: SIM118
                        source.copy(name, name, destination_db=0)
                yield store, {"EPIVOX_REDIS_URL": url}

    return copies()


def contents(store):
    parts = ((*one.puts, *one.counts, *one.blocks, *one.markers) for one in store.dump())
    return sorted(repr(row) for part in parts for row in part)


def test_a_migration_may_be_cut_off_at_any_step(old_stores, monkeypatch):
    monkeypatch.setattr(format1, "_ROWS_A_STEP", 300)
    monkeypatch.setattr(loading, "_STALLED_S", 0)
    calm, _ = next(old_stores)
    migrations.prepare(calm)
    expected = contents(calm)
    for last, (store, _) in enumerate(old_stores):
        commit, calls = store.commit, itertools.count()

        def unanswered(change, commit=commit, calls=calls, last=last):
            done = commit(change)
            if next(calls) == last:
                raise SystemExit
            return done

        store.commit = unanswered
        try:
            migrations.prepare(store)
        except SystemExit:
            migrations.prepare(store)
            assert contents(store) == expected
        else:
            break
    assert last > 5


def test_several_processes_may_migrate_at_once_and_be_killed(old_stores):
    calm, _ = next(old_stores)
    migrations.prepare(calm)
    expected = contents(calm)
    store, env = next(old_stores)
    slowly = (
        "import time; from epivox.store.migrations import format1; from epivox.cli import main;"
        "convert, format1._ROWS_A_STEP = format1.convert, 300;"
        "format1.convert = lambda rows: (time.sleep(0.3) or one for one in convert(rows)); main()"
    )
    command = [EPIVOX[0], "-c", slowly, "device", "list"]
    options = {"env": clean_env(**env), "stdout": subprocess.PIPE, "text": True}
    first = subprocess.Popen(command, **options)
    eventually(lambda: any(one.steps for one in store.loading.all().values()))
    first.kill()
    first.communicate()
    assert loading.unfinished_source(store)
    others = [subprocess.Popen(command, **options) for _ in range(3)]
    for process in others:
        assert "north-kiosk-0" in process.communicate(timeout=120)[0]
    assert contents(store) == expected
