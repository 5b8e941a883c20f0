"""The short form of `benchmarks/faults.py`."""

import pytest

from tests.operations.faults import HOOKED, Storm, counted, undisturbed, visits
from tests.support.deployments import Cluster, SingleMachine
from tests.support.programs import kafka_broker, redis_server


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    sent = visits(340, seed=0)
    with SingleMachine(tmp_path_factory.mktemp("calm")) as machine:
        answers, rates = undisturbed(machine.start(), sent)
    assert counted(rates) == len(sent)
    assert len({results[0]["outcome"] for results in answers}) > 1
    return sent, (answers, rates)


def test_one_machine_counts_each_screening_once(calm, tmp_path):
    sent, expected = calm
    with SingleMachine(tmp_path) as machine:
        machine.env |= HOOKED
        storm = Storm(machine.start(), seed=0, freeze_s=1)
        assert storm.run(sent, rounds=2) == expected
    assert storm.sender.replies[503]


def test_a_cluster_counts_each_screening_once(calm, tmp_path_factory):
    sent, expected = calm
    folder = tmp_path_factory.mktemp("storm")
    with (
        kafka_broker(tmp_path_factory.mktemp("storm-kafka")) as kafka,
        redis_server(folder) as redis,
        Cluster(folder, kafka, redis) as cluster,
    ):
        cluster.env |= HOOKED | {"POLL_INTERVAL_S": "16"}
        storm = Storm(cluster.start(), seed=0, freeze_s=3, outage_s=17)
        assert storm.run(sent, rounds=1) == expected
    assert storm.sender.replies[503]
