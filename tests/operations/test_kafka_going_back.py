"""Kafka loses its topic, goes back to an earlier copy, or deletes what still waits."""

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from epivox.streams.queues.kafka import KafkaQueue, Partition, Progress
from epivox.streams.queues.topic import Topic
from epivox.surveillance.health import rejections_by_cause
from epivox.workers.retention import account_for_topic
from epivox.workers.watchdog import Watchdog
from tests.operations.clinic import Clinic
from tests.operations.faults import HOOKED
from tests.support.builders import screening
from tests.support.deployments import Cluster
from tests.support.programs import eventually, kafka_broker, redis_server


@pytest.fixture(scope="module")
def own_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka-goes-back")
    with (
        kafka_broker(folder) as kafka,
        redis_server(folder) as redis,
        Cluster(folder, kafka, redis) as cluster,
    ):
        cluster.env |= {"EPIVOX_MODELS": "hoarseness", "EPIVOX_PARTITIONS": "2"}
        yield cluster.start(workers=1)


@pytest.fixture
def site(own_cluster):
    own_cluster.cli("losses", "--dismiss")
    return own_cluster


def stop(worker):
    worker.popen.terminate()
    worker.popen.wait(30)


def test_a_new_topic_is_read_whatever_offsets_the_old_one_left(site):
    clinic, [worker] = Clinic(site, "replaced"), site.workers
    clinic.send(range(20))
    clinic.await_count(20)
    stop(worker)
    clinic.send(range(20, 23))
    old_id = site.queue.progress().topic_id
    with site.admin() as admin:
        admin.delete_topics([site.topic])
        clinic.send(range(23, 63))  # the gateway creates it again
        assert site.queue.progress().topic_id != old_id
        # One offset lies among the new messages, and the other past them.
        stale = {TopicPartition(site.topic, 0): 10, TopicPartition(site.topic, 1): 500}
        offsets = {part: OffsetAndMetadata(at, "", -1) for part, at in stale.items()}
        admin.alter_group_offsets(site.queue.group, offsets)
        assert {
            p: at.offset
            for p, at in admin.list_group_offsets(site.queue.group)[site.queue.group].items()
        } == stale
    worker.start()
    clinic.await_count(60)
    clinic.await_losses(range(20, 23))
    assert "the topic was replaced" in site.doctor()
    clinic.send(range(63))
    clinic.await_count(63)
    assert not clinic.lost()


def test_a_broker_that_goes_back_under_a_worker_loses_only_what_its_disk_held(site):
    clinic, go_back = Clinic(site, "rolled-back"), site.kafka.copy_disk()
    clinic.send(range(30))
    clinic.await_count(30)
    with site.paused():
        clinic.send(range(30, 35))
        site.kafka.kill()
    go_back()
    clinic.send(range(35, 85))
    eventually(lambda: clinic.counted() + len(clinic.lost()) == 85, 150)
    assert clinic.lost() <= set(range(30, 35))  # the worker may have fetched some in time
    clinic.send(clinic.lost())
    clinic.await_count(85)


def test_a_worker_goes_on_within_a_minute_of_a_new_disk_under_its_broker(site):
    clinic, [worker] = Clinic(site, "new-disk"), site.workers
    clinic.send(range(10))
    clinic.await_count(10)
    site.kafka.replace_disk()
    clinic.send(range(10, 40))
    eventually(lambda: "the worker starts afresh" in worker.log.read_text(), 60)
    clinic.await_count(40)
    assert not clinic.lost()


def test_a_worker_that_is_stopping_is_not_started_afresh(site):
    clinic, [worker] = Clinic(site, "stopping"), site.workers
    clinic.send([0])
    clinic.await_count(1)
    site.redis.client.set("epivox2:dumping", "a backup")  # this keeps it from finishing
    site.produce(screening(id="waits").pack())
    eventually(lambda: "a backup is reading it" in worker.log.read_text())
    worker.popen.terminate()
    with site.admin() as admin:
        admin.delete_topics([site.topic])
    assert worker.popen.wait(60) == 0
    site.redis.client.delete("epivox2:dumping")
    worker.start()
    eventually(site.workers_have_joined)


def test_what_retention_deletes_is_reported_and_can_be_sent_again(site):
    clinic, [worker] = Clinic(site, "retention"), site.workers
    eventually(lambda: not site.queue.waiting())
    stop(worker)
    clinic.send(range(10))
    assert clinic.ask("HEAD", 0).status_code == 200
    site.configure_topic({"retention.ms": "1"})
    eventually(lambda: not any(site.queue.topic.spans().offsets.values()))
    assert "retention.ms" in site.doctor()
    site.configure_topic({"retention.ms": "-1"})
    assert clinic.ask("HEAD", 0).status_code == 404
    clinic.send([0])  # before anybody has noticed

    worker.start()
    clinic.await_losses(range(1, 10))
    assert "send it again" in clinic.ask("GET", 1).json()["rejected"]
    assert "Lost screenings: 9" in site.doctor()
    assert site.metrics()["epivox_losses",] == 9
    assert clinic.codes[1] in site.cli("losses").stdout
    clinic.send(range(10))
    clinic.await_count(10)
    assert not site.doctor()


def test_an_unconfirmed_delivery_gives_its_id_and_a_retry_counts_once(site):
    clinic = Clinic(site, "unknown")
    clinic.send([0])
    with site.kafka.frozen():
        reply = clinic.post(1)
        assert "Kafka" in site.readiness()
    assert (reply.status_code, reply.json()["delivery"]) == (503, "unknown")
    eventually(lambda: clinic.post(1, id=reply.json()["id"]).status_code == 202)
    clinic.send([2])
    eventually(lambda: not site.store.pending.count())
    assert clinic.counted() == 3


def test_messages_of_other_producers_that_retention_deletes_are_reported(site, store, request):
    topic = Topic(site.queue.topic.brokers, f"direct-{request.node.callspec.id}")
    topic.create()
    account_for_topic(store, queue := KafkaQueue(topic))
    for name in "abc":
        queue.put(screening(id=name))
    topic.delete_before({0: 3})
    for _ in range(2):
        account_for_topic(store, queue)
    assert rejections_by_cause(store)["retention"] == 3
    [loss] = store.losses.all().values()
    assert "deleted up to 3 messages" in loss.reason


def test_the_time_limit_of_the_released_topic_is_lifted(site):
    site.configure_topic({"retention.ms": "2592000000"})
    eventually(lambda: site.queue.topic.configs()["retention.ms"] == "2592000000")
    site.queue.topic.upgrade()
    eventually(lambda: site.queue.topic.configs()["retention.ms"] == "-1")


class View:
    """What Kafka tells a watchdog."""

    def __init__(self):
        self.partitions, self.members = {0: Partition(0, 5, 5), 1: Partition(0, 5, 5)}, {}

    def progress(self):
        return Progress("topic", self.partitions)

    def assignments(self):
        return self.members


@pytest.mark.parametrize(
    ("mine", "others", "end", "busy", "fault"),
    [
        ({0, 1}, set(), 5, False, None),
        (set(), {0, 1}, 9, False, None),  # there are more workers than partitions
        (None, None, 9, False, None),
        ({0, 1}, set(), 9, True, None),
        ({0, 1}, set(), 9, False, "no progress in partition 1"),
        (set(), set(), 5, False, "left out some partitions"),
        ("absent", {0, 1}, 5, False, "no place"),
        ({0, 1}, set(), 4, True, "gone back"),
    ],
)
def test_the_watchdog_tells_a_lost_worker_from_an_idle_or_a_busy_one(
    mine, others, end, busy, fault
):
    view = View()
    watchdog = Watchdog(view, view.progress())
    view.members = {"other": others} | ({} if mine == "absent" else {watchdog.client_id: mine})
    view.partitions[1], watchdog.read, watchdog.busy = Partition(0, min(5, end), end), {1: 5}, busy
    first, *_, last = [watchdog.find_fault() for _ in range(6)]
    assert fault in last if fault else last is None
    assert (first is None) == (fault != "gone back")
    assert watchdog.suspicion == (None if first else last)


def test_a_worker_that_has_silently_left_its_group_is_back_within_a_minute(site):
    clinic, [worker] = Clinic(site, "deserted"), site.workers
    stop(worker)
    (once := site.folder / "ignore-topic-once").touch()
    worker.env = worker.env | HOOKED | {"IGNORE_TOPIC_ONCE": str(once)}
    worker.start()
    clinic.send(range(5))
    eventually(lambda: "a worker is stuck" in site.readiness(), 60)
    eventually(lambda: "the worker starts afresh" in worker.log.read_text(), 30)
    clinic.await_count(5)
