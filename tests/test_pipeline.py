"""From audio to the page, through real processes: the same tests for both deployments."""

import json
from collections import Counter
from datetime import UTC, datetime

import httpx
import msgpack
import psutil
import pytest
from playwright.sync_api import expect

from tests.support.builders import hiss, screening, wav
from tests.support.programs import epivox


def screened_offline(files):
    lines = epivox("screen", "--json", *files).stdout.splitlines()
    return [json.loads(line) for line in lines]


def tally(verdicts):
    n = Counter(verdict["outcome"] for verdict in verdicts)
    screened = n["flagged"] + n["not_flagged"] + n["uncertain"]
    return Counter(screened=screened, flagged=n["flagged"], unusable=n["unusable"])


@pytest.fixture(scope="session", params=["generated", "pvqd"])
def recordings(request):
    if request.param == "generated":
        files = request.getfixturevalue("generated")
    else:
        files = sorted((request.getfixturevalue("corpora") / "pvqd" / "audio").iterdir())
    return request.param, files, screened_offline(files)


def test_three_regions_count_what_screen_finds_once(deployment, recordings, page):
    source, files, offline = recordings
    outcomes = {verdict["outcome"] for verdict in offline}
    # Synthetic voices may all be unlike the model's validation data, and so uncertain.
    assert outcomes > {"unusable"} | ({"flagged"} if source == "pvqd" else set())
    page.goto(deployment.link)  # before any data: it must update by itself
    regions = {f"{source}-{name}": slice(i, None, 3) for i, name in enumerate(("n", "e", "s"))}
    tokens = {region: deployment.add_device(region, region) for region in regions}

    for _ in range(2):
        for region, part in regions.items():
            ids = deployment.send(tokens[region], files[part])
            online = [answer["results"][0] for answer in deployment.answers(tokens[region], ids)]
            assert [v["score"] for v in online] == [v["score"] for v in offline[part]]
            assert deployment.counts(region) == tally(offline[part])

    for region, part in regions.items():
        card = page.locator(f"[data-region={region}]")
        for name, count in tally(offline[part]).items():
            expect(card.locator(f"[data-count={name}]")).to_have_text(str(count), timeout=15_000)
        expect(card.locator(".spark rect").first).to_be_visible()


def test_bad_messages_are_rejected_and_block_nothing(deployment, generated):
    token = deployment.add_device("outside", "outside")
    place = {"device": "outside", "region": "outside"}
    # Written from docs/wire-format.md alone, as another producer would.
    good = msgpack.packb(
        {
            "version": 1,
            "id": "good",
            **place,
            "channel": "telephone",
            "recorded_at": datetime.now(UTC).isoformat(),
            "consent": True,
            "recordings": [{"task": "speech", "audio": generated[0].read_bytes()}],
        }
    )
    last = screening(wav(hiss(1)), id="last", **place).pack()
    no_audio = screening(b"<html>", id="bad", **place).pack()
    before = Counter(one["reason"] for one in deployment.get("/v1/rejections")["rejections"])
    deployment.produce(b"\xc1", b"", msgpack.packb({"version": 3}), no_audio, good, good, last)

    bad, _, _ = deployment.answers(token, ["bad", "good", "last"])
    assert "not audio" in bad["rejected"]
    assert deployment.counts("outside")["screened"] == 1
    assert Counter(
        one["reason"] for one in deployment.get("/v1/rejections")["rejections"]
    ) - before == {
        "the message is not MessagePack": 2,
        "the message is not a map with version 1 or 2": 1,
        bad["rejected"]: 1,
    }


def test_the_largest_screening_gets_through(deployment):
    token = deployment.add_device("long", "long")
    assert deployment.post(token, wav(hiss(300) * 9), id="long").status_code == 202
    assert deployment.answers(token, ["long"])[0]["results"][0]["outcome"] == "unusable"


def test_only_the_web_servers_listen_and_on_loopback(deployment):
    addresses = {
        f"http://{connection.laddr.ip}:{connection.laddr.port}"
        for process in deployment.processes
        for connection in psutil.Process(process.popen.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert addresses == {deployment.gateway, deployment.dashboard}
    assert httpx.get(f"{deployment.gateway}/healthz").status_code == 200
    assert httpx.get(f"{deployment.dashboard}/v1/rates").status_code == 401


def test_a_worker_stops_when_told_to(deployment):
    worker = deployment.workers[0]
    worker.popen.terminate()
    assert worker.popen.wait(30) == 0
    assert "Traceback" not in worker.log.read_text()
    worker.start()
