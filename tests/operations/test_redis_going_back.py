"""Redis comes back empty or older, fills up, or has settings that can lose counts."""

import secrets
from datetime import timedelta

import httpx
import pytest
from playwright.sync_api import expect

from epivox.errors import UnavailableError
from epivox.store.records import Result
from epivox.store.redis import RedisStore
from tests.operations.clinic import Clinic
from tests.support.deployments import Cluster, bearer
from tests.support.programs import eventually, redis_server


@pytest.fixture(scope="module")
def own_cluster(tmp_path_factory, kafka):
    folder = tmp_path_factory.mktemp("redis-goes-back")
    with redis_server(folder) as redis, Cluster(folder, kafka, redis) as cluster:
        cluster.env |= {"EPIVOX_MODELS": "hoarseness", "EPIVOX_PARTITIONS": "2"}
        yield cluster.start(workers=1)


@pytest.fixture
def site(own_cluster):
    own_cluster.cli("losses", "--dismiss")
    assert own_cluster.analyst
    return own_cluster


def status_with(site, token):
    return httpx.get(f"{site.dashboard}/v1/me", headers=bearer(token)).status_code


def test_workers_wait_for_a_restore_which_keeps_what_was_withdrawn_or_revoked(site):
    clinic, [worker], leaver = Clinic(site, "emptied"), site.workers, site.add_token("admin")
    clinic.send(range(20))
    clinic.await_count(20)
    site.cli("backup", "backup")
    site.cli("withdraw", clinic.codes[0])
    site.cli("token", "revoke", "admin")
    with site.paused():
        clinic.send(range(20, 30))
        site.redis.replace_disk()
    eventually(lambda: "the store is empty" in worker.log.read_text())
    worker.kill()
    worker.start()  # a new process knows as much
    eventually(lambda: worker.log.read_text().count("counting waits; trying again") > 2)
    assert clinic.post(99).status_code == 503
    assert "epivox restore" in site.readiness()
    assert "epivox restore" in site.doctor()
    assert "epivox restore" in site.cli("backup", "backup", check=False).stderr

    assert "withdrawn or revoked since then stays so" in site.cli("restore", "backup").stdout
    assert status_with(site, leaver) == 401
    clinic.await_count(29)
    assert not site.losses()


def test_what_an_older_snapshot_lacks_is_reported_until_it_is_sent_again(site, page):
    clinic, leaver = Clinic(site, "snapshot"), site.add_token("admin")
    clinic.send(range(10))
    clinic.await_count(10)
    go_back = site.redis.copy_disk()
    clinic.send(range(10, 30))
    clinic.await_count(30)
    for number in 0, 10:
        site.cli("withdraw", clinic.codes[number])
    site.cli("token", "revoke", "admin")
    clinic.await_deletion()
    go_back()
    clinic.await_losses(range(11, 30))
    eventually(lambda: (clinic.counted(), status_with(site, leaver)) == (9, 401))
    assert "Lost screenings: 19" in site.doctor()

    page.goto(site.link)
    page.get_by_role("link", name="See 19 reports").click()
    expect(page.locator("#losses tbody tr")).to_contain_text(["snapshot19"], timeout=15_000)
    page.screenshot(path=site.folder / "losses.png")
    clinic.send(range(29))
    clinic.await_count(27)
    assert clinic.lost() == {29}
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#trouble")).to_be_empty(timeout=15_000)
    assert not site.doctor()


def test_a_full_redis_refuses_keeps_nothing_and_frees_itself(site):
    clinic, client, store = Clinic(site, "full"), site.redis.client, site.store
    clinic.send([0])
    clinic.await_count(1)
    clinic.await_deletion()
    client.config_set("maxmemory", 1)
    assert {clinic.post(number).status_code for number in range(1, 6)} == {503}
    assert not any(one.value for one in site.queue.topic.read(site.queue.topic.spans().offsets))
    assert "raise its maxmemory" in site.readiness()
    assert "raise its maxmemory" in site.doctor()

    client.config_set("maxmemory", 0)
    with site.paused(), site.processes[-2].frozen():
        for number in range(40):
            large = Result(rejected=secrets.token_hex(100_000))
            store.results.put(f"old-{number}", large, timedelta(seconds=-1))
        client.config_set("maxmemory", client.info("memory")["used_memory"] - 2_000_000)
        with pytest.raises(UnavailableError, match="full"):
            store.try_writing()
    clinic.send([6])
    client.config_set("maxmemory", 0)
    clinic.await_count(2)


def test_a_store_that_is_meant_to_be_new_needs_a_word(site):
    clinic = Clinic(site, "anew")
    clinic.send(range(3))
    clinic.await_count(3)
    clinic.await_deletion()
    assert "awaits no restore" in site.cli("restore", "--empty", check=False).stderr
    with site.paused():
        clinic.send([3])
        site.redis.client.flushall()
    assert "holds no store" in site.cli("withdraw", clinic.codes[0], check=False).stderr
    site.cli("restore", "--empty")
    del site.analyst
    clinic.await_count(1)
    clinic.await_losses(range(3))


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        (["--appendonly", "no", "--rename-command", "CONFIG", ""], "appendonly yes"),
        (["--appendfsync", "everysec"], "appendfsync always"),
        (["--maxmemory-policy", "allkeys-lru"], "maxmemory-policy noeviction"),
    ],
)
def test_settings_that_can_lose_counts_stop_the_start(tmp_path, kafka, options, mend):
    with redis_server(tmp_path, *options) as redis, Cluster(tmp_path, kafka, redis) as cluster:
        done = cluster.cli("gateway", "--port", 0, check=False)
        assert done.returncode == 1
        assert mend in done.stderr
        assert not redis.client.keys()
        RedisStore(redis.url, may_forget=True).require_safe()
