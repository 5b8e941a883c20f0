import time

import numpy as np
import pytest

from epivox.audio import RATE_HZ
from epivox.messages import referral_code
from epivox.store.sqlite import SqliteStore
from epivox.streams.telephony import callers
from epivox.streams.telephony.prompt_audio import PromptAudio
from epivox.streams.visit.prompts import ENGLISH
from tests.intake.callers import AsteriskCaller, PlainCaller, TwilioCaller, narrowband, webhook
from tests.support.builders import hiss
from tests.support.programs import eventually

ANSWERS = "flagged", "not_flagged", "uncertain"


def results(service, region):
    return {
        referral_code(key): entry
        for key, result in service.store.results.all().items()
        for entry in result.entries
        if entry.cell.region == region
    }


def counted(service, region):
    """The one result of a region, once the dashboard's API counts it."""
    eventually(lambda: service.counts(region)["screened"] == 1, 30)
    [(code, entry)] = results(service, region).items()
    assert entry.cell.channel == "telephone"
    return code, entry.verdict.outcome


def twilio_call(service, call_sid, device="line", **form):
    reply = webhook(service, {"CallSid": call_sid, "FromCity": "", **form}, device)
    return TwilioCaller(service, reply.raise_for_status().text, call_sid)


def test_a_twilio_call_with_gaps_is_answered_and_counted(service, speech):
    caller = twilio_call(service, "CA1", From="+12025550143", To="+12025550199")
    caller.answer("consent_keys", "1")
    caller.await_beep()
    caller.position_ms = 25_000  # the line sent nothing while the prompts played
    caller.talk(narrowband(speech), lose=lambda n: n % 97 == 5 or 400 <= n < 450)
    caller.answer("repeat", "1")
    caller.hear("repeat")
    caller.send("stop", {"callSid": "CA1"})

    code, outcome = counted(service, "harbour")
    assert caller.referral_code == code
    opening = ["welcome", "consent", "consent_keys", "speech", "after_beep", "beep", "wait"]
    assert caller.heard[:10] == [*opening, outcome, "symptoms", "referral"]
    assert caller.heard.count(outcome) == 2

    for path in service.folder.rglob("*"):
        assert path.is_dir() or b"2025550143" not in path.read_bytes()


def test_a_twilio_hang_up_counts_only_after_enough_speech(service, speech):
    for seconds in 2, 15:
        caller = twilio_call(service, f"CA2-{seconds}", From="anonymous", To="+12025550100")
        caller.answer("consent_keys", "1")
        caller.answer("region", "9#")  # outside the device's region
        caller.answer("region", "12#")
        caller.await_beep()
        caller.talk(narrowband(speech[: seconds * RATE_HZ]))
        caller.socket.close()  # without a stop message
    assert counted(service, "hills")[1] in ANSWERS


def test_a_repeat_caller_is_answered_and_counted_once(service, speech):
    service.add_device("helpline", "valley")
    for n, number in enumerate(["+12025550150", "+12025550150", "anonymous"]):
        caller = twilio_call(service, f"CA{6 + n}", "helpline", From=number)
        caller.answer("consent_keys", "1")
        caller.answer("region", "#")
        caller.await_beep()
        caller.talk(narrowband(speech[n * RATE_HZ :]))
        caller.hear(*ANSWERS)
        caller.socket.close()
    assert service.counts("valley")["screened"] == 2


@pytest.mark.parametrize(
    "change", [{"token": "another"}, {"signed_for": "http://voice.example.org"}]
)
def test_a_bad_signature_is_refused(service, change):
    reply = webhook(service, {"CallSid": "CA3"}, **change)
    assert reply.status_code == 403
    assert "Stream" not in reply.text


def test_a_ticket_opens_one_stream_of_its_own_call(service):
    twiml = webhook(service, {"CallSid": "CA4"}).text
    for call_sid, let_in in ("CA5", False), ("CA4", True), ("CA4", False):
        caller = TwilioCaller(service, twiml, call_sid)
        assert (caller.receive() is not None) == let_in
        caller.socket.close()
        assert let_in or "unknown" in caller.socket.close_reason


def test_an_audiosocket_call_is_asked_again_answered_and_counted(service, speech):
    call_id = AsteriskCaller.register(service, caller="2025550144", region="coast").text
    caller = AsteriskCaller(service, call_id)
    caller.answer("consent_keys", "1")
    caller.await_beep()
    caller.talk(narrowband(hiss(9)))
    caller.talk(bytes(640), kind=0x12)  # from here on, a wideband call
    caller.await_beep()
    caller.talk(speech.tobytes(), kind=0x12)
    caller.hear("repeat")
    caller.hang_up()

    code, outcome = counted(service, "coast")
    assert caller.referral_code == code
    assert caller.heard[6:13] == [
        "noisy",
        "speech",
        "after_beep",
        "beep",
        "wait",
        outcome,
        "symptoms",
    ]
    assert AsteriskCaller(service, call_id).receive() is None


def test_asterisk_cannot_name_a_foreign_region(service):
    reply = AsteriskCaller.register(service, region="abroad")
    assert reply.status_code == 422
    assert "only to region county" in reply.text


def test_a_plain_websocket_call_is_counted(service, speech):
    caller = PlainCaller(service, region="lakes", consent=True)
    caller.await_beep()
    caller.talk(narrowband(speech))
    caller.hear("repeat")
    caller.socket.close()
    code, outcome = counted(service, "lakes")
    assert caller.events[-1] == {"event": "answer", "answer": outcome, "referral_code": code}
    assert "consent" not in caller.heard


def test_nothing_is_kept_without_consent_or_after_cancelling(service, speech):
    before = service.store.results.all().keys()
    caller = PlainCaller(service, region="moors")
    caller.talk(narrowband(speech))
    caller.answer("consent_keys", "2")
    caller.hear()
    assert caller.heard[-3:] == ["declined", "symptoms", "goodbye"]

    caller = PlainCaller(service, region="moors", consent=True)
    caller.await_beep()
    caller.talk(narrowband(speech[: 15 * RATE_HZ]))
    caller.press("*")
    caller.hear()
    assert caller.heard[-3:] == ["cancelled", "symptoms", "goodbye"]
    assert service.store.results.all().keys() == before


@pytest.mark.parametrize(
    ("hello", "cause"),
    [({"token": "guess"}, "token"), ({"rate_hz": 5}, "rate_hz"), ({"region": "x"}, "only to")],
)
def test_a_refused_stream_is_told_why(service, hello, cause):
    caller = PlainCaller(service, **hello)
    assert caller.receive() is None
    assert caller.socket.close_code == 1008
    assert cause in caller.socket.close_reason


def test_a_callers_token_matches_for_a_week_and_then_expires(tmp_path, monkeypatch):
    store, start = SqliteStore(tmp_path / "db"), time.time()

    def tokens(day, number="+1 202 555 0143"):
        now = start + day * 86_400
        monkeypatch.setattr(store.clock, "lifetime_s", lambda: now)
        store.expire(now)
        return set(callers.caller_tokens(store, number))

    first = tokens(0)
    assert first == tokens(0, "0012025550143")
    assert not first & tokens(0, "+12025550144")
    assert not any(tokens(0, one) for one in ("", "anonymous", "+266696687", "sip:a@10.0.0.1"))
    assert first & tokens(7)
    assert not first & tokens(14)
    assert not first & tokens(0)  # the key is gone


def test_every_shipped_prompt_has_a_recording():
    for sound in PromptAudio(ENGLISH).at(8000).values():
        assert np.abs(np.frombuffer(sound, np.int16)).max() > 3000
