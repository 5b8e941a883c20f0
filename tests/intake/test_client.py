"""The Python API, against `epivox serve` and against servers that misbehave."""

import asyncio
import csv
import inspect
import re
import subprocess
import sys
import tomllib
from datetime import UTC, date, datetime, timedelta
from typing import get_type_hints

import httpx
import pytest
import tenacity

import epivox
from epivox import Client, InputError, UnavailableError
from epivox.client.dashboard import RateOptions
from epivox.messages import Recording
from epivox.model.loading import load_screener
from epivox.retries import retrying
from epivox.streams.gateway.submitter import GatewaySubmitter
from tests.support import programs
from tests.support.builders import hiss, wav
from tests.test_gateway import Gateway

AUDIO = wav(hiss(1))
WRITES = {"submit", "withdraw", "withdrawal", "heartbeat", "close"}


@pytest.fixture(scope="module")
def admin(service):
    with Client(service.gateway, service.add_token("admin")) as client:
        yield client


@pytest.fixture(scope="module")
def device(service):
    with Client(service.gateway, service.add_device("notebook", "campus")) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    """Retries do not sleep, and add their pauses to this list."""
    pauses = []
    monkeypatch.setattr(tenacity.nap, "time", type("Clock", (), {"sleep": pauses.append}))
    return pauses


def scripted(*replies):
    """Return a client that gets these replies or errors in turn, and the list of its requests."""
    replies, requests = list(replies), []

    def answer(request):
        requests.append(request)
        if isinstance(reply := replies.pop(0), Exception):
            raise reply
        return reply

    client = Client("http://127.0.0.1", "token")
    client._http = httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(answer))
    return client, requests


def test_a_screening_is_submitted_once_scored_counted_and_withdrawn(device, admin, generated):
    then = datetime.now(UTC) - timedelta(days=3)
    receipt = device.submit(generated[0], consent=True, recorded_at=then, channel="telephone")
    assert device.submit(generated[0].read_bytes(), consent=True) == receipt
    assert device.code_if_sent(receipt["id"]) == receipt["referral_code"]
    assert device.code_if_sent("never-sent") is None
    [verdict] = device.wait(receipt["id"])["results"]
    assert 0 < verdict["score"] < 1

    [row] = admin.rates("campus", from_=then, to=then.date(), channel="telephone")
    assert (row["period"], row["screened"]) == (str(then.date()), 1)
    assert admin.rates(region="campus", to=then.date() - timedelta(1)) == []
    [exported] = csv.DictReader(admin.export("csv", "campus", to=then).splitlines())
    assert exported["screened"] == "1"
    assert admin.export("delphi", region="campus").replace('"', "").startswith("source,signal")

    assert device.withdraw(receipt["referral_code"].lower())
    assert not device.withdraw("AAAA-AAAA-AAAA")
    assert sum(row["screened"] for row in admin.rates("campus", to=then)) == 0


def test_send_and_submit_give_a_file_the_same_id(service, generated):
    token = service.add_device("both", "both")
    [sent] = service.send(token, generated[:1])
    assert Client(service.gateway, token).submit(generated[0], consent=True)["id"] == sent


def test_every_read_route_has_a_method_that_takes_its_parameters(device, admin, monkeypatch):
    routes = {path: one["get"] for path, one in admin.openapi()["paths"].items() if "get" in one}
    arguments = {"id": device.submit(AUDIO, consent=True)["id"], "code": "campus"}
    requests, taken = [], {}
    for client in device, admin:
        monkeypatch.setitem(client._http.event_hooks, "request", [requests.append])

    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if name.startswith("_") or name in WRITES:
            continue
        parameters = set(inspect.signature(method).parameters)
        given = {key: value for key, value in arguments.items() if key in parameters}
        assert method(device if "id" in given or name == "script" else admin, **given) is not None
        if "options" in parameters:
            parameters |= {key.removesuffix("_") for key in get_type_hints(RateOptions)}
        path = requests[-1].url.path
        [route] = (one for one in routes if re.fullmatch(re.sub(r"{\w+}", "[^/]+", one), path))
        taken.setdefault(route, set()).update(parameters)

    assert taken.keys() == routes.keys()
    for route, description in routes.items():
        query = {one["name"] for one in description.get("parameters", []) if one["in"] == "query"}
        assert query <= taken[route], route


def test_options_are_sent_under_their_http_names():
    client, requests = scripted(httpx.Response(200, json={"rows": []}))
    client.rates("a&b", age="65+", sex="female", by="age", from_=date(2026, 3, 2), model=None)
    assert dict(requests[0].url.params) == {
        "region": "a&b",
        "format": "json",
        "age": "65+",
        "sex": "female",
        "by": "age",
        "from": "2026-03-02",
    }


@pytest.mark.parametrize("text", ["..", ".", "../me", "campus?x", "campus#x", "%76alley", "", "\n"])
def test_text_in_a_path_picks_no_other_route(admin, device, text):
    device.submit(AUDIO, consent=True, id="campus")
    for method in admin.region, device.result:
        with pytest.raises(InputError):
            method(text)


def test_people_with_the_same_answers_and_no_audio_are_different_screenings(tmp_path):
    gateway, client = Gateway(tmp_path, load_screener("symptoms")), Client("http://127.0.0.1", "x")
    client._http = gateway.client
    for symptoms in [], [], "Fever, cough":
        client.submit(consent=True, age=0, sex="other", language="es", symptoms=symptoms)
    sent = gateway.queued()
    assert len({one.id for one in sent}) == 3
    assert sorted(one.answers.symptoms for one in sent) == [[], [], ["fever", "cough"]]
    assert {(one.answers.age_band, one.language) for one in sent} == {("0-17", "es")}


def test_trials_and_tasks_make_one_screening_without_file_names(tmp_path, screener):
    gateway, client = Gateway(tmp_path, screener), Client("http://127.0.0.1", "unused")
    client._http, bodies = gateway.client, []
    client._http.event_hooks["request"] = [lambda request: bodies.append(request.read())]
    (path := tmp_path / "2025550199.ul").write_bytes(b"\xff" * 8000)
    audio = {"speech": str(path), "cough": [AUDIO, path]}
    client.submit(audio, consent=True, id="visit:7", training_consent=True)
    client.submit(path.read_bytes(), consent=True, suffix=".ul")

    first, second = gateway.queued()
    assert [one.task for one in first.recordings] == ["speech", "cough", "cough"]
    assert (first.id, first.training_consent, second.training_consent) == ("visit:7", True, False)
    assert second.recordings == first.recordings[:1]
    assert not any(b"2025550199" in body for body in bodies)


@pytest.mark.parametrize(
    ("audio", "consent", "cause"),
    [
        (AUDIO, False, "consent must be true"),
        (AUDIO, "false", "consent must be true"),
        ("absent.wav", True, "absent.wav: No such file"),
        ([], True, "no recording"),
        (hiss(1), True, "a path or bytes, not ndarray"),
    ],
    ids=["no consent", "text", "absent", "empty", "array"],
)
def test_some_mistakes_send_nothing(audio, consent, cause):
    client, requests = scripted()
    with pytest.raises(InputError, match=cause):
        client.submit(audio, consent=consent)
    assert not requests


def test_refusals_name_their_cause(service, device, admin):
    stranger = Client(service.gateway, "revoked")
    for call, cause in [
        (lambda: device.submit(b"text", consent=True), "not audio"),
        (lambda: device.submit(AUDIO, consent=True, recorded_at="2026-03-02T09:00"), "timezone"),
        (lambda: device.submit(AUDIO, consent=True, id="x", region="hills"), "only to region"),
        (lambda: device.wait("never-sent"), "no such screening"),
        (device.rates, "needs the role"),
        (lambda: admin.rates(resolution="fortnight"), "resolution"),
        (lambda: stranger.code_if_sent("a"), "unknown or revoked"),
        (Client(f"{service.gateway}/other", "token").me, "there is nothing at"),
        (lambda: Client("http://", "token"), "then a host"),
        (lambda: Client("http://127.0.0.1:port", "token"), "not a URL"),
        (lambda: Client(service.gateway, ""), "token is empty"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


def test_a_retry_keeps_the_id_and_obeys_retry_after(pauses):
    client, requests = scripted(
        httpx.ReadTimeout("lost"),
        httpx.Response(429, headers={"Retry-After": "30"}),
        httpx.Response(503, headers={"Retry-After": "9999"}),
        httpx.Response(202, json={"id": "a", "referral_code": "b"}),
    )
    assert client.submit(AUDIO, consent=True)["referral_code"] == "b"
    assert pauses == [1, 30, 60]
    ids = [re.search(rb'name="id"\s+(\S+)', request.content)[1] for request in requests]
    assert ids == ids[:1] * 4


def test_an_outage_ends_in_an_error_after_five_tries(pauses):
    client, _ = scripted(*[httpx.ConnectError("Connection refused")] * 5)
    with pytest.raises(UnavailableError, match="cannot be reached: Connection refused"):
        client.regions()
    assert pauses == [1, 2, 4, 8]


def test_waiting_for_a_result_has_a_limit():
    client, _ = scripted(httpx.Response(200, json={"status": "pending"}))
    with pytest.raises(UnavailableError, match="still pending"):
        client.wait("a", timeout_s=0)


@pytest.mark.parametrize(
    "reply", [httpx.Response(200, html="<p>Sign in"), httpx.Response(200, json={"ok": True})]
)
def test_another_servers_reply_is_not_taken_for_a_receipt(reply):
    client, _ = scripted(reply)
    with pytest.raises(InputError, match="is not epivox"):
        client.submit(AUDIO, consent=True)


def test_only_an_outage_is_waited_out_and_only_until_the_limit(pauses):
    def fail(errors):
        raise errors.pop(0)

    with pytest.raises(InputError):
        retrying(fail, pause_s=2)([UnavailableError(), UnavailableError(), InputError()])
    with pytest.raises(UnavailableError):
        retrying(fail, pause_s=5, limit_s=0)([UnavailableError(), InputError()])
    assert pauses == [2, 2]


def test_the_gateway_keeps_a_callers_recording_through_an_outage(tmp_path, screener, monkeypatch):
    gateway = Gateway(tmp_path, screener)

    def fail_once(_):
        monkeypatch.undo()
        raise UnavailableError("the queue is down")

    monkeypatch.setattr(gateway.spool, "put", fail_once)
    submitter = GatewaySubmitter(gateway.intake, gateway.intake.device("kiosk-1"), "telephone")
    asyncio.run(submitter.submit([Recording(task="speech", audio=AUDIO)], False))
    [message] = gateway.queued()
    assert len(message.recordings[0].audio) == len(AUDIO)


def test_screen_gives_the_score_that_the_service_gives(device, generated):
    [served] = device.wait(device.submit(generated[1], consent=True)["id"])["results"]
    assert epivox.screen(generated[1]).score == pytest.approx(served["score"], abs=1e-3)


def test_the_version_is_the_installed_one():
    project = tomllib.loads((programs.ROOT / "pyproject.toml").read_text())["project"]
    assert epivox.__version__ == project["version"]
    assert programs.epivox("--version").stdout == f"epivox {epivox.__version__}\n"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import epivox.streams.kiosk.capture", {"pydantic", "httpx", "tenacity", "numpy"}),
        ("from epivox import *", {"numpy", "fastapi", "onnxruntime"}),
    ],
)
def test_importing_loads_only_what_is_used(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not unwanted & set(subprocess.check_output(command, text=True).split())
