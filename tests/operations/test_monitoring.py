import json

import httpx

from tests.support.builders import screening
from tests.support.deployments import SingleMachine, bearer
from tests.support.programs import eventually


def test_metrics_follow_the_work_and_the_log_is_json(deployment, generated):
    token, before = deployment.add_device("watched", "watched"), deployment.metrics()
    deployment.produce(screening(b"<html>", id="bad", device="watched").pack())
    deployment.answers(token, ["bad", *deployment.send(token, generated[:3])])
    after = deployment.metrics()
    rises = {name: after[name] - before[name] for name in before}
    assert rises["epivox_latency_seconds_count",] == 3
    assert rises["epivox_latency_seconds_sum",] > 0
    assert rises["epivox_rejections_total", "audio"] == 1
    assert 0 <= after["epivox_device_age_seconds", "watched"] < 90
    eventually(lambda: deployment.metrics()["epivox_workers",] == len(deployment.workers))
    eventually(lambda: deployment.metrics()["epivox_queue_lag",] == 0)
    for url in deployment.gateway, deployment.dashboard:
        assert httpx.get(f"{url}/readyz", headers=bearer(token)).status_code == 200

    lines = [line for one in deployment.workers for line in one.log.read_text().splitlines()]
    records = [json.loads(line) for line in lines if "rejected message" in line]
    assert {record["level"] for record in records} == {"warning"}
    assert "not audio" in deployment.cli("doctor", check=False).stdout


def test_a_backlog_shows_as_lag(cluster, generated):
    token = cluster.add_device("lagging", "lagging")
    with cluster.paused():
        ids = cluster.send(token, generated[:9])
        assert cluster.metrics()["epivox_queue_lag",] >= 9
    cluster.answers(token, ids)


def test_a_gateway_without_its_store_is_alive_and_not_ready(cluster):
    headers = bearer(cluster.analyst)
    cluster.redis.kill()
    try:
        replies = [
            httpx.get(cluster.gateway + to, headers=headers) for to in ("/healthz", "/readyz")
        ]
    finally:
        cluster.redis.start()
    assert [one.status_code for one in replies] == [200, 503]


def test_the_doctor_names_each_fault_and_its_mend(tmp_path):
    with SingleMachine(tmp_path) as machine:
        assert "start epivox serve" in machine.cli("doctor", check=False).stdout
        assert not machine.data.exists()
        assert "Faults: none" in machine.start().cli("doctor").stdout
        machine.data.chmod(0o755)
        machine.env |= {
            "EPIVOX_HOST": "0.0.0.0",
            "EPIVOX_MODELS": "nothing",
        }  # nothing listens there
        done = machine.cli("doctor", check=False)
    assert (done.returncode, done.stdout.count("FAULT")) == (1, 3)
    for mend in "chmod 700", "tls_certificate", "not a shipped model":
        assert mend in done.stdout
