"""Whole visits in real time, through a real sound server, in Chromium and in Firefox."""

import time
from contextlib import contextmanager

import pytest

from tests.intake.firefox import Firefox, Tapper
from tests.intake.visitors import CODE
from tests.support.programs import clean_env, program

READING_S = 2  # a visitor takes this long over each page


@contextmanager
def chromium(browser, env):
    flags = ["--disable-background-networking", "--use-fake-ui-for-media-stream"]
    options = {"executable_path": program("chromium"), "args": flags, "env": clean_env(**env)}
    with browser.browser_type.launch(**options) as other:
        yield other.new_page()


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_a_visitor_without_symptoms_is_done_in_a_minute(
    name, site, browser, microphone, speech, cough, tmp_path
):
    microphone.show_to_browsers()
    token, region = site.add_device()
    env = microphone.env
    with chromium(browser, env) if name == "chromium" else Firefox(tmp_path, env) as page:
        page.goto(f"{site.gateway}/kiosk#token={token}")
        visitor = Tapper(page)
        visitor.sees("English")
        began = time.monotonic()
        for button in "English", "I agree", "18 to 39", "Male", "None of these":
            visitor.tap(button)
        for sound, next_page in (speech, "Step 5 of 5"), (cough, "Thank you"):
            visitor.tap("Start recording")
            visitor.sees("Recording")
            with microphone.hearing(sound):
                visitor.sees(next_page)
        visitor.tap("Send, and show my answer")
        visitor.sees("If you feel unwell")
        seconds = time.monotonic() - began
        answer = visitor.text

    print(f"{name}: {seconds:.1f} s, and eight pages to read")
    assert seconds + 8 * READING_S < 60
    [(code, result)] = site.results(region).items()
    assert code == CODE.search(answer)[0]
    outcomes = {entry.verdict.model: entry.verdict.outcome for entry in result.entries}
    assert outcomes.keys() == {"hoarseness", "covid-cough", "symptoms"}
    assert outcomes["hoarseness"] != "unusable"
    assert "Your answers did not show" in answer


def test_firefox_without_a_sound_output_records_or_names_the_cause(site, tmp_path):
    token, _ = site.add_device()
    no_server = {"PULSE_SERVER": f"unix:{tmp_path}/absent"}
    with Firefox(tmp_path, no_server, {"media.navigator.streams.fake": True}) as page:
        page.goto(f"{site.gateway}/kiosk#token={token}")
        visitor = Tapper(page)
        for button in "English", "I agree", "18 to 39", "Male", "None of these", "Start recording":
            visitor.tap(button)
        visitor.sees("has a speaker or another sound output")
