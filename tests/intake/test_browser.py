"""These visits use a site's own prompts in format 1, which have no questions."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from epivox.messages import referral_code
from tests.support.builders import wav
from tests.support.programs import eventually, program


@pytest.fixture
def link(service):
    return next(word for word in service.workers[0].log.read_text().split() if "/kiosk#" in word)


@contextmanager
def with_microphone(browser, *flags):
    flags = ["--disable-background-networking", "--use-fake-device-for-media-stream", *flags]
    other = browser.browser_type.launch(executable_path=program("chromium"), args=flags)
    yield other.new_page(viewport={"width": 320, "height": 640})
    other.close()


def test_a_person_is_screened_by_keyboard_alone(service, link, browser, speech, tmp_path):
    (tmp_path / "speech.wav").write_bytes(wav(speech))
    sound = f"--use-file-for-fake-audio-capture={tmp_path}/speech.wav"
    with with_microphone(browser, "--use-fake-ui-for-media-stream", sound) as page:
        faults = []
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(service.gateway) or faults.append(r.url))
        page.goto(link)
        expect(page.get_by_role("button", name="Begin")).to_be_focused()
        assert "token" not in page.url
        page.keyboard.press("Enter")
        for text, button in ("cannot diagnose", "I agree"), ("Talk about", "Start recording"):
            expect(page.get_by_role("button", name=button)).to_be_visible(timeout=15_000)
            expect(page.locator(":focus")).to_contain_text(text)
            page.keyboard.press("Tab")
            expect(page.get_by_role("button", name=button)).to_be_focused()
            page.keyboard.press("Enter")
        page.get_by_text("Thank you. One moment").wait_for(timeout=90_000)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_text("If you feel unwell")).to_be_visible(timeout=90_000)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        shown = page.locator("#code").inner_text()
        page.get_by_role("button", name="Finish").click()
        expect(page.get_by_role("button", name="Begin")).to_be_visible()
        assert shown not in page.content()
        assert not faults
        capture = eventually(lambda: service.store.heartbeats.get("browser")).capture

    for processing in "echoCancellation", "noiseSuppression", "autoGainControl":
        assert capture[processing] == "false"
    eventually(lambda: service.counts("local")["screened"] == 1)
    results = {referral_code(key): one for key, one in service.store.results.all().items()}
    assert results[shown].entries[0].cell.channel == "browser"


def test_a_denied_microphone_and_a_bad_link_are_explained(service, browser):
    with with_microphone(browser, "--deny-permission-prompts") as page:
        page.goto(f"{service.gateway}/kiosk#token={service.line_token}")
        page.get_by_role("button", name="Begin").click()
        page.get_by_role("button", name="I agree").click()
        page.get_by_role("button", name="Start recording").click()
        expect(page.get_by_role("alert")).to_contain_text("may not use the microphone")

        page.goto(f"{service.gateway}/kiosk#token=guess")
        page.reload()
        page.get_by_role("button", name="Begin").click()
        expect(page.get_by_role("alert")).to_contain_text("not linked")
