"""A replica takes the place of Redis's primary, and brokers are lost."""

import time

import pytest

from tests.operations.clinic import Clinic
from tests.support.deployments import Cluster, ReplicatedRedis, ThreeBrokers
from tests.support.programs import eventually

ONE_MODEL = {"EPIVOX_MODELS": "hoarseness", "EPIVOX_PARTITIONS": "3"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicated")
    with (
        ThreeBrokers(folder) as kafka,
        ReplicatedRedis(folder) as redis,
        Cluster(folder, kafka, redis) as cluster,
    ):
        cluster.env |= ONE_MODEL
        yield cluster.start(workers=1)


def test_nothing_is_acknowledged_that_a_lagging_replica_lacks(site):
    clinic, redis = Clinic(site, "lag"), site.redis
    clinic.send(range(10))
    clinic.await_count(10)
    assert not site.readiness()
    with redis.replica.frozen():
        redis.hold_back_replica()
        clinic.send(range(10, 20))
        assert "replicas lag behind" in site.readiness()
        time.sleep(3)  # time enough to score and commit all ten
        assert site.queue.waiting() >= 10
        redis.primary.kill()
    redis.await_failover()
    clinic.send(range(20, 30))
    clinic.await_count(30)
    assert not site.losses()

    redis.restart_replica()
    redis.await_sentinel()
    eventually(lambda: not site.readiness())
    redis.sentinel.client.execute_command("SENTINEL", "FAILOVER", "Site")  # the old one stays up
    clinic.send(range(30, 60))
    redis.await_failover()
    clinic.send(range(60, 70))
    clinic.await_count(70)
    assert not site.losses()


def test_three_brokers_lose_nothing_when_one_is_killed_and_one_is_cut_off(site):
    clinic, (killed, cut_off, _) = Clinic(site, "brokers"), site.kafka.nodes
    assert site.queue.topic.configs()["min.insync.replicas"] == "2"
    with site.paused():
        clinic.send(range(20))
        killed.kill()
        clinic.send(range(20, 30))
    with cut_off.frozen():
        assert clinic.post(30, id="30").status_code == 503  # one copy is not enough
        killed.start()
        clinic.send(range(30, 50))
        clinic.await_count(50)
    clinic.send(range(50, 60))
    clinic.await_count(60)
    assert not site.losses()


def test_processes_follow_a_replica_that_is_promoted_by_hand(kafka, tmp_path):
    with ReplicatedRedis(tmp_path) as redis, Cluster(tmp_path, kafka, redis.primary) as cluster:
        redis.sentinel.kill()
        cluster.env |= ONE_MODEL
        clinic = Clinic(cluster.start(workers=1), "by-hand")
        clinic.send(range(5))
        clinic.await_count(5)
        redis.replica.client.replicaof("NO", "ONE")
        redis.primary.client.replicaof("127.0.0.1", redis.replica.port)
        clinic.send(range(5, 10))
        clinic.await_count(10)
        assert not cluster.doctor()
