import time

import numpy as np
import pytest
from fastapi.testclient import TestClient

from epivox.audio.codec import decode
from epivox.messages import MAX_UPLOAD_BYTES, Screening
from epivox.store.records import Device, Grant
from epivox.store.sqlite import SqliteStore
from epivox.streams.gateway.intake import Intake
from epivox.streams.gateway.routes import gateway_routes
from epivox.streams.queues.spool import Spool
from epivox.surveillance.access import issue_token
from epivox.surveillance.devices import register_device
from epivox.web import create_app
from epivox.workers.scoring import Scorer
from epivox.workers.screeners import OwnModel, Screeners
from tests.support.builders import hiss, new_store, outcomes_by_cell, screening, wav
from tests.support.deployments import bearer

AUDIO = wav(hiss(1))


class Gateway:
    def __init__(self, folder, screener):
        self.store, self.spool = new_store(SqliteStore(folder / "db")), Spool(folder / "spool")
        self.scorer = Scorer(self.store, screeners := Screeners(self.store, [OwnModel(screener)]))
        screeners.announce()
        self.intake = Intake(self.store, self.spool)
        self.app = create_app(gateway_routes(self.intake))
        self.client = self.device("kiosk-1")

    def device(self, name):
        register_device(self.store, Device(name=name, region="north", channel="kiosk"), None)
        token = issue_token(self.store, Grant(name=name, role="device"))
        return TestClient(self.app, headers=bearer(token))

    def post(self, files=(("speech", AUDIO),), client=None, **fields):
        data = {"consent": "true", **fields}
        return (client or self.client).post("/v1/screenings", data=data, files=list(files))

    def queued(self):
        messages = []
        self.spool.drain(lambda message: messages.append(Screening.unpack(message)))
        return messages


@pytest.fixture
def gateway(tmp_path, screener):
    return Gateway(tmp_path, screener)


def test_a_screening_is_pending_and_then_done(gateway):
    receipt = gateway.post().json()
    path = f"/v1/screenings/{receipt['id']}"
    pending = {**receipt, "status": "pending", "results": [], "advice": None, "rejected": None}
    assert gateway.client.get(path).json() == pending | {"language": None, "parts": {}}
    gateway.spool.drain(gateway.scorer.handle)
    done = gateway.client.get(path).json()
    assert (done["status"], done["results"][0]["outcome"]) == ("done", "unusable")


def test_only_the_samples_travel_on(gateway):
    tagged = (
        "+15550100.wav",
        AUDIO[:4] + (len(AUDIO) + 9).to_bytes(4, "little") + AUDIO[8:] + b"note\x09\0\0\0+15550100",
    )
    gateway.post([("speech", tagged), ("speech", AUDIO), ("cough", AUDIO)], channel="telephone")
    [message] = gateway.queued()
    assert b"15550100" not in message.pack()
    assert (message.region, message.channel) == ("north", "telephone")
    assert [one.task for one in message.recordings] == ["speech", "speech", "cough"]
    assert np.array_equal(decode(message.recordings[0].audio, max_seconds=9), hiss(1))


def test_the_same_id_changes_nothing_even_after_its_result_expired(gateway):
    first = gateway.post(id="a").json()
    assert gateway.post([("speech", wav(hiss(2)))], id="a").json() == first
    gateway.spool.drain(gateway.scorer.handle)
    assert outcomes_by_cell(gateway.store) == [{"unusable": 1}]
    gateway.store.expire(time.time() + 60 * 86_400)
    assert gateway.post(id="a").json() == first
    assert not gateway.queued()


def test_a_rejected_screening_may_be_sent_again(gateway):
    gateway.scorer.handle(screening(b"damaged", id="a").pack())
    gateway.post(id="a")
    assert gateway.client.get("/v1/screenings/a").json()["status"] == "pending"
    assert len(gateway.queued()) == 1


def test_devices_share_neither_ids_nor_results(gateway):
    other = gateway.device("kiosk-2")
    gateway.post(id="1")
    assert other.get("/v1/screenings/1").status_code == 404
    gateway.post(id="1", client=other)
    assert len({message.key for message in gateway.queued()}) == 2


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"consent": ""}, 422, "consent"),
        ({"consent": "false"}, 422, "consent"),
        ({"region": "south"}, 403, "only to region north"),
        ({"recorded_at": "2026-03-01 09:00"}, 422, "timezone"),
        ({"recordedAt": "2026-03-01T09:00Z"}, 422, "recordedAt"),
        ({"channel": "fax"}, 422, "channel"),
        ({"files": []}, 422, "no recording"),
        ({"files": [("audio", AUDIO)]}, 422, "named speech"),
        ({"files": [("vowel", AUDIO)]}, 422, "no model here takes vowel"),
        ({"files": [("speech", b"<html>")]}, 422, "not audio"),
        ({"files": [("speech", AUDIO)] * 13}, 400, "12"),
        ({"files": [("speech", wav(0 * hiss(301)))]}, 422, "300 s"),
        ({"files": [("speech", bytes(MAX_UPLOAD_BYTES))]}, 413, "67,108,864 bytes"),
    ],
)
def test_a_refusal_names_the_cause_and_keeps_nothing(gateway, change, status, cause):
    reply = gateway.post(**change)
    assert reply.status_code == status
    assert cause in reply.text
    assert not gateway.queued()
    assert not gateway.store.results.all()
    assert not gateway.store.pending.all()


def test_only_devices_submit(gateway):
    admin = issue_token(gateway.store, Grant(name="kiosk-1", role="admin"))
    for headers, status in ({}, 401), (bearer("guess"), 401), (bearer(admin), 403):
        assert gateway.post(client=TestClient(gateway.app, headers=headers)).status_code == status


def test_a_failed_write_is_never_accepted(gateway, tmp_path):
    (tmp_path / "spool").rmdir()
    assert gateway.post(id="a").status_code == 503
    assert gateway.client.get("/v1/screenings/a").status_code == 404


def test_individual_results_can_be_switched_off(gateway):
    gateway.intake.individual_results = False
    gateway.post(id="a")
    gateway.spool.drain(gateway.scorer.handle)
    answer = gateway.client.get("/v1/screenings/a").json()
    assert (answer["status"], answer["results"]) == ("done", [])


def test_a_heartbeat_is_checked(gateway):
    for body, status in [
        (b'{"level_dbfs": -40, "backlog": 3}', 204),
        (b'{"level_dbfs": NaN}', 422),
        (b"[1]", 422),
        (b"[" * 30_000, 422),
        (b" " * 70_000, 413),
    ]:
        assert gateway.client.post("/v1/heartbeat", content=body).status_code == status
    assert gateway.store.heartbeats.get("kiosk-1").backlog == 3
