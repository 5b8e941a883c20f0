"""Callers choose a language, answer the questions and withdraw, all by keypad, in a cluster."""

from contextlib import ExitStack

import pytest

from epivox.client import Client
from epivox.streams.visit.prompts import SPANISH
from epivox.surveillance.results import find_by_referral_code
from tests.intake.callers import (
    PUBLIC_URL,
    TWILIO_TOKEN,
    AsteriskCaller,
    PlainCaller,
    TwilioCaller,
    keyed_in,
    narrowband,
    webhook,
    write_tones,
)
from tests.support.builders import hiss
from tests.support.programs import EPIVOX, Process, eventually, free_port, prints

SPANISH_AMPLITUDE = 0.1


@pytest.fixture(scope="module")
def hotline(cluster, tmp_path_factory):
    """One more gateway of the cluster, with two languages that have recordings."""
    folder = tmp_path_factory.mktemp("hotline")
    spanish = write_tones(folder / "es", SPANISH, amplitude=SPANISH_AMPLITUDE)
    with ExitStack() as gateway:
        port, gateway.audiosocket_port = free_port(), free_port()
        env = cluster.env | {
            "EPIVOX_PROMPTS": "",
            "EPIVOX_KEEP_AUDIO_DAYS": "0",
            "EPIVOX_LANGUAGES": f"{write_tones(folder / 'en')},{spanish}",
            "EPIVOX_PUBLIC_URL": PUBLIC_URL,
            "EPIVOX_TWILIO_AUTH_TOKEN": TWILIO_TOKEN,
            "EPIVOX_AUDIOSOCKET_PORT": str(gateway.audiosocket_port),
        }
        command = [*EPIVOX, "gateway", "--port", port]
        gateway.enter_context(Process(command, folder / "log", prints("Gateway:"), env))
        gateway.gateway = f"http://127.0.0.1:{port}"
        yield gateway


def dial(hotline, way, device):
    if way == "twilio":
        return TwilioCaller(hotline, webhook(hotline, {"CallSid": "CA1"}, device).text, "CA1")
    if way == "asterisk":
        return AsteriskCaller(hotline, AsteriskCaller.register(hotline).text)
    return PlainCaller(hotline)


def screened(cluster, region, model="symptoms", **filters):
    rows = cluster.get("/v1/rates", region=region, model=model, **filters)["rows"]
    return sum(row["screened"] for row in rows)


@pytest.mark.parametrize("way", ["twilio", "asterisk", "plain"])
def test_a_caller_answers_in_a_second_language_into_the_rates_and_withdraws(
    cluster, hotline, speech, cough, way
):
    hotline.line_token = cluster.add_device(region := f"keypad-{way}", region)
    caller = dial(hotline, way, region)
    caller.answer("press_2", "2")
    caller.answer("withdraw_keys", "1")
    assert caller.peak == pytest.approx(SPANISH_AMPLITUDE, abs=0.03)
    caller.answer("skip_keys", "3")
    caller.answer("ask_sex", "1")
    caller.answer("symptoms_cough", "21#")
    for sound in speech, cough:
        caller.await_beep()
        caller.talk(narrowband(sound) + bytes(32_000))
    caller.hear("repeat")
    caller.socket.close()

    assert {"consent_questions", "answers_flagged", "get_test"} <= set(caller.heard)
    assert {"flagged", "cough_flagged", "cough_not_flagged"}.isdisjoint(caller.heard)
    for model in "symptoms", "hoarseness":
        assert screened(cluster, region, model, age="40-64", sex="female") == 1
    assert find_by_referral_code(cluster.store, caller.referral_code)[1].language == "es"

    code, caller = caller.referral_code, dial(hotline, way, region)
    caller.answer("press_2", "1")
    caller.answer("withdraw_keys", "9")
    caller.answer("withdraw_how", f"94#{keyed_in(code)}")  # a wrong letter is taken back
    caller.hear("erased")
    caller.socket.close()
    assert screened(cluster, region) == 0


def test_one_key_passes_the_symptoms_and_a_hang_up_submits_the_answers(cluster, hotline):
    hotline.line_token = cluster.add_device("keypad-quick", "keypad-quick")
    caller = PlainCaller(hotline, consent=True, questions=True, language="es")
    for prompt, key in ("skip_keys", "#"), ("skip_keys", "#"), ("ask_symptoms", "0"):
        caller.answer(prompt, key)
    caller.hear("speech")
    caller.socket.close()
    assert [one["question"] for one in caller.events[:3]] == ["age", "sex", "symptoms"]
    eventually(lambda: screened(cluster, "keypad-quick", age="unknown") == 1)


def test_a_caller_skips_a_task_and_is_offered_another_try_before_the_code(cluster, hotline, speech):
    hotline.line_token = cluster.add_device("keypad-again", "keypad-again")
    caller = dial(hotline, "twilio", "keypad-again")
    caller.answer("press_2", "1")
    caller.answer("withdraw_keys", "1")
    for prompt, key in ("ask_age", "2"), ("ask_sex", "2"), ("ask_symptoms", "0"):
        caller.answer(prompt, key)
    for _ in range(3):
        caller.await_beep()
        caller.talk(narrowband(hiss(11)))
    caller.hear("cough")
    caller.answer("skip_keys", "#")
    caller.answer("try_again_keys", "2")
    assert caller.heard[-6:-3] == ["voice_unusable", "noisy", "answers_not_flagged"]
    caller.await_beep()
    caller.talk(narrowband(speech))
    caller.hear("repeat")
    caller.socket.close()
    assert screened(cluster, "keypad-again") == screened(cluster, "keypad-again", "hoarseness") == 1
    assert Client(hotline.gateway, hotline.line_token).withdraw(caller.referral_code)


def test_a_program_that_brings_consent_starts_at_the_first_task(cluster, hotline):
    hotline.line_token = cluster.add_device("keypad-program", "keypad-program")
    caller = PlainCaller(hotline, consent=True)
    caller.await_beep()
    caller.socket.close()
    assert caller.heard == ["speech", "after_beep", "beep"]

    caller = PlainCaller(hotline, language="fr")
    assert (caller.receive(), caller.socket.close_code) == (None, 1008)
    assert "language fr" in caller.socket.close_reason
