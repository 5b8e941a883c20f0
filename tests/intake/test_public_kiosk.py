"""What goes wrong at a tablet in a public place, in Chromium."""

import base64
import io
import time
from contextlib import closing

import numpy as np
import pytest
import zxingcpp
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.client import Client
from epivox.streams.visit import flow
from epivox.streams.visit.prompts import ENGLISH
from tests.intake.sites import Cable
from tests.intake.visitors import CODE, SOON_MS, Visitor
from tests.support.programs import eventually

SILENCE = np.zeros(RATE_HZ, np.int16)


@pytest.fixture
def cable(site):
    with closing(Cable(site.port)) as cable:
        yield cable


@pytest.fixture
def arrive(site, cable, page):
    """Return a function that brings a visitor to a kiosk in a region of its own."""
    page.context.grant_permissions(["microphone"])

    def arrive():
        token, region = site.add_device()
        visitor = Visitor(page, cable.url, token)
        visitor.region = region
        return visitor

    return arrive


@pytest.fixture
def visitor(arrive):
    return arrive()


@pytest.fixture
def hasty_visitor(site, arrive, monkeypatch):
    """This visitor's kiosk waits for 2 s, where a real one waits for 15."""
    monkeypatch.setattr(site.intake, "patience_s", 2)
    return arrive()


def counted(site, visitor):
    site.await_idle()
    return site.results(visitor.region)


def sound(corpora, pattern, seconds=25):
    return np.resize(read_audio(min(corpora.glob(pattern))), seconds * RATE_HZ)


def test_a_visit_that_breaks_in_mid_speech_counts_only_when_begun_again(
    site, cable, visitor, speech
):
    def restart():
        site.stop()
        site.start()

    for mishap in cable.cut, restart, visitor.page.reload:
        visitor.begin()
        visitor.start_recording(speech[: 10 * RATE_HZ])
        visitor.page.wait_for_function("() => document.getElementById('done').value > 0.3")
        mishap()
        visitor.reaches("start")
        assert not counted(site, visitor)
    visitor.begin()
    visitor.record(speech)
    visitor.tap("Skip")
    code = visitor.send()
    visitor.tap("Finish")
    assert [*counted(site, visitor)] == [code]


def test_a_screening_counts_only_if_its_code_reached_the_screen(site, cable, visitor):
    visitor.begin()
    visitor.tap("Skip", "Skip")
    cable.loses = lambda data: b'"waiting"' in data and not cable.cut()
    visitor.tap("Send, and show my answer")
    visitor.sees("Please begin again")
    assert not counted(site, visitor)

    cable.loses = lambda data: b'"event": "answer"' in data and not cable.cut()
    visitor.begin()
    visitor.tap("Skip", "Skip")
    code = visitor.send()
    visitor.sees("could not confirm")
    assert [*counted(site, visitor)] == [code]


@pytest.mark.parametrize("seconds", [10, 25], ids=["in mid-speech", "before the cough"])
def test_someone_who_walks_away_leaves_nothing_to_see_or_to_finish(
    site, hasty_visitor, speech, seconds
):
    visitor = hasty_visitor
    visitor.begin("Fever")
    visitor.record(speech[: seconds * RATE_HZ])
    visitor.leave()
    assert not visitor.microphone_is_open
    visitor.reaches("start")
    assert [one["view"] for one in visitor.seen][-2:] == ["still_there", "start"]
    assert not any(CODE.search(one["text"]) for one in visitor.seen)
    assert not counted(site, visitor)
    visitor.tap("English")
    visitor.sees("If you agree")


def test_a_dead_network_is_noticed_and_a_cancel_keeps_nothing(site, cable, visitor, speech):
    visitor.begin()
    visitor.start_recording(speech[: 10 * RATE_HZ])
    visitor.page.wait_for_function("() => document.getElementById('done').value > 0.3")
    cable.loses = lambda _: True
    began = time.monotonic()
    visitor.tap("Cancel and erase")
    visitor.reaches("start")
    assert time.monotonic() - began < 15
    assert "connection was lost" in visitor.seen[-1]["text"]
    assert not visitor.microphone_is_open
    cable.loses = lambda _: False
    cable.cut()
    assert not counted(site, visitor)


def test_an_unusable_part_is_named_and_another_try_replaces_the_screening(
    site, visitor, speech, cough
):
    visitor.begin()
    for _ in range(3):
        visitor.record(SILENCE)
    visitor.record(cough)
    first = visitor.send()
    visitor.sees("could not use the recording of your voice. We could not hear you")
    assert "did not show the signs" not in visitor.text
    assert site.counts(visitor.region, "symptoms") == {"not_flagged": 1}

    visitor.tap("Record again")
    visitor.record(speech)
    if "Turn away" in visitor.text:  # without the corpora, the cough was unusable too
        visitor.tap("Skip")
    second = visitor.send()
    visitor.sees("replaces your earlier one")
    assert "could not use the recording of your voice" not in visitor.text
    visitor.tap("Finish")
    assert [*counted(site, visitor)] == [second] != [first]
    for model in "symptoms", "hoarseness", "covid-cough":
        assert site.counts(visitor.region, model).total() == 1


def test_a_silent_cough_is_named_beside_the_voice(visitor, speech):
    visitor.begin()
    visitor.record(speech)
    for _ in range(3):
        visitor.record(SILENCE)
    visitor.send()
    visitor.sees("could not use the recording of your cough. We could not hear you")
    visitor.sees("our voice")
    expect(visitor.button("Record again")).to_be_visible()


@pytest.mark.parametrize(
    ("pattern", "early"),
    [
        ("music/Kevin*.ogg", True),
        ("music/Karissa*.ogg", False),
        ("noise/baby_cry-*", True),
        ("noise/dog_bark-1-30344*", True),
        ("noise/person_sneeze-*", False),
    ],
)
def test_other_sounds_than_speech_are_named(visitor, corpora, pattern, early):
    visitor.begin()
    while "Talk about" in visitor.text:
        visitor.record(sound(corpora, pattern, 60))
    tries = [one["text"] for one in visitor.seen if one["view"] == "instruction"]
    assert not early or "music or other sounds" in tries[1]
    visitor.tap("Skip")
    visitor.send()
    visitor.sees("could not use the recording of your voice. We ")
    assert "did not show the signs" not in visitor.text
    expect(visitor.button("Record again")).to_be_visible()


def test_rain_gives_the_same_answer_as_quiet_or_advice_on_noise(visitor, corpora, speech, cough):
    rain, answers = sound(corpora, "noise/rain-*").astype(float), []
    for gain in 0, 10 ** (-10 / 20):
        visitor.begin()
        for pcm in speech[: len(rain)], cough:
            noisy = pcm + gain * pcm.std() / rain.std() * rain[: len(pcm)]
            visitor.record(noisy.clip(-32768, 32767).astype(np.int16))
            if gain and "too much noise" in visitor.text:
                return
        visitor.send()
        assert "Your cough" not in visitor.text  # its model is not trusted to advise
        answers.append("real test" in visitor.text)
        visitor.tap("Finish")
    assert answers[0] == answers[1]


def test_a_typed_code_times_out(hasty_visitor):
    visitor = hasty_visitor
    visitor.page.get_by_role("button", name="Erase an earlier").first.click()
    visitor.page.get_by_label("referral code").fill("ABCD-EFGH-IJKL")
    visitor.leave()
    visitor.reaches("start")
    assert [one["view"] for one in visitor.seen] == ["still_there", "start"]
    assert not visitor.page.locator("#typed").input_value()


def test_the_idle_page_shows_an_outage_and_recovers(site, page, arrive):
    page.route("**/kiosk/setup", lambda route: route.abort())
    visitor = arrive()
    visitor.sees("cannot be reached")
    page.unroute("**/kiosk/setup")
    expect(visitor.button("English")).to_be_enabled(timeout=SOON_MS)

    site.stop()
    try:
        visitor.sees("cannot be reached")
        expect(visitor.button("English")).to_be_disabled()
    finally:
        site.start()
    expect(visitor.button("English")).to_be_enabled(timeout=SOON_MS)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_slow_reader_is_warned_gets_more_time_and_keeps_the_code(hasty_visitor):
    visitor = hasty_visitor
    visitor.begin()
    visitor.tap("Skip", "Skip")
    code = visitor.send()
    visitor.sees("Write it down")
    visitor.leave()
    visitor.page.evaluate("""() => new Promise((done) => new MutationObserver(() => {
        if (document.body.dataset.view !== "still_there") return;
        done(document.querySelector("[value='1']").click());
    }).observe(document.body, { attributes: true }))""")
    visitor.sees(code)
    warning = next(one["text"] for one in visitor.seen if one["view"] == "still_there")
    assert "Are you still there" in warning
    assert code not in warning

    visitor.page.reload()
    visitor.sees(code)
    assert "Your answers" not in visitor.text
    visitor.tap("Finish")
    visitor.page.reload()
    visitor.reaches("start")
    assert code not in visitor.page.content() + visitor.page.evaluate(
        "JSON.stringify(sessionStorage)"
    )


def test_a_code_of_another_region_gets_told_whom_to_ask(site, visitor):
    token, region = site.add_device()
    code = Client(site.gateway, token).submit(consent=True, symptoms=[])["referral_code"]
    eventually(lambda: site.results(region))
    visitor.page.get_by_role("button", name="Erase an earlier").first.click()
    visitor.page.get_by_label("referral code").fill(code)
    visitor.tap("Erase")
    visitor.sees("made in another area, and cannot be erased here. Please ask where")
    assert code in site.results(region)


def test_a_late_result_can_be_asked_for_again(site, visitor, monkeypatch):
    monkeypatch.setattr(flow, "ANSWER_WITHIN_S", 0.5)
    visitor.begin("Fever", "Loss of smell")
    visitor.tap("Skip", "Skip")
    with site.scoring:
        code = visitor.send()
    visitor.sees("not ready yet")
    assert "no personal result" not in visitor.text
    monkeypatch.undo()
    visitor.tap("Look again")
    visitor.sees("Your answers are like")
    visitor.sees(code)
    assert "recording" not in visitor.text


def test_an_unanswered_permission_prompt_gets_a_hint_and_blocks_nothing(visitor):
    visitor.page.evaluate("void (window.permission = new Promise((r) => (window.allow = r)))")
    visitor.begin()
    visitor.tap("Start recording")
    visitor.sees("The browser is asking", "#problem")
    visitor.tap("Skip")
    visitor.sees("cough three times")
    visitor.page.evaluate("allow()")
    visitor.page.wait_for_function("() => tracks[0]?.readyState === 'ended'")
    assert visitor.seen[-1]["view"] == "instruction"


def test_right_to_left_covers_the_title_and_the_errors(visitor):
    visitor.page.get_by_role("button", name="Erase an earlier").last.click()
    visitor.tap("Erase")
    visitor.sees("يتكون الرمز")
    for part, direction in ("#title", "rtl"), ("#problem", "rtl"), ("#typed", "ltr"):
        expect(visitor.page.locator(part)).to_have_css("direction", direction)
    visitor.tap("Back")
    expect(visitor.page.locator("html")).to_have_attribute("dir", "ltr")


def test_the_language_is_chosen_first_and_recorded_with_the_consent(site, visitor):
    visitor.tap("Español", "Acepto", "65 o más", "Omitir", "Tos", "Fiebre", "Tos", "Siguiente")
    visitor.sees("Paso 4 de 5")
    visitor.tap("Omitir")
    visitor.sees("Paso 5 de 5")
    visitor.tap("Omitir", "Enviar y ver mi respuesta", "Terminar")
    [result] = counted(site, visitor).values()
    [entry] = result.entries
    assert (result.language, entry.cell.age, entry.cell.sex) == ("es", "65+", "unknown")
    fever_alone = Client(site.gateway, site.add_device()[0])
    sent = fever_alone.submit(consent=True, symptoms=["fever"])
    assert entry.verdict.score == fever_alone.wait(sent["id"])["results"][0]["score"]


def test_pages_are_read_aloud_until_the_visit_ends(visitor):
    visitor.page.evaluate("""() => {
        const play = Audio.prototype.play;
        window.played = [];
        Audio.prototype.play = function () {
            return play.call(this).then(() => played.push(this.src.split(",")[1]));
        };
    }""")

    def hears(prompt):
        sound = base64.b64encode((ENGLISH / f"{prompt}.opus").read_bytes()).decode()
        visitor.page.wait_for_function("(sound) => played.includes(sound)", arg=sound)

    visitor.tap("English", "Read aloud")
    hears("consent")
    visitor.tap("I agree")
    hears("age_0_17")  # the question has been played to its end
    visitor.tap("Cancel and erase", "Finish", "English")
    expect(visitor.button("Read aloud")).to_have_attribute("aria-pressed", "false")


def test_steps_thanks_and_a_flag_show_and_every_page_is_accessible(visitor, speech):
    page, axe, faults = visitor.page, Axe(), []
    page.set_viewport_size({"width": 320, "height": 640})

    def examine(view):
        visitor.reaches(view)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        for scheme in "dark", "light":
            page.emulate_media(color_scheme=scheme)
            faults.extend((view, scheme, one["id"]) for one in axe.run(page).response["violations"])

    examine("start")
    page.get_by_role("button", name="Erase an earlier").first.click()
    visitor.tap("Erase")
    visitor.sees("12 letters")
    examine("withdraw")
    visitor.tap("Back", "English")
    examine("consent")
    visitor.tap("I agree", "Under 18", "Other", "Fever", "Cough")
    visitor.sees("Step 3 of 5")
    examine("question")
    visitor.tap("Next")
    examine("instruction")
    visitor.record(speech)
    visitor.tap("Skip")
    visitor.sees("Thank you")
    examine("thanks")
    code = visitor.send()
    examine("answer")
    assert not faults

    flag = page.locator("#text p", has_text="Your answers are like")
    plain = page.locator("#text p").last
    look = "(one) => getComputedStyle(one).backgroundColor"
    assert flag.evaluate(look) != plain.evaluate(look)
    expect(flag.locator("svg")).to_be_visible()
    picture = Image.open(io.BytesIO(page.locator("#qr-code").screenshot()))
    assert zxingcpp.read_barcode(picture).text == code
