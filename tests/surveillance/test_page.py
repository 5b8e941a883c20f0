from datetime import UTC, datetime

from playwright.sync_api import expect

from epivox.store.records import Rejection
from epivox.store.sqlite import SqliteStore
from tests.support.deployments import SingleMachine


def test_signing_in_and_the_states_of_the_page(page, tmp_path):
    with SingleMachine(tmp_path) as machine:
        page.goto(machine.start().dashboard)
        page.get_by_label("Token").fill("guess")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("Cannot sign in")

        page.goto(machine.printed_link)
        expect(page.get_by_text("No screenings in this period")).to_be_visible()
        expect(page.locator("#about")).to_contain_text("hoarseness")
        assert "token" not in page.url

        markup = "<img src=x onerror=alert(1)>"
        rejection = Rejection(at=datetime.now(UTC), reason="bad", device=markup)
        SqliteStore(tmp_path / "data" / "epivox.sqlite").rejections.put("a", rejection)
        page.get_by_role("link", name="Devices").click()
        expect(page.locator("#rejections li")).to_contain_text(markup, timeout=15_000)

        machine.workers[0].kill()
        expect(page.locator("#status")).to_contain_text("may be old", timeout=15_000)
        machine.workers[0].start()
        expect(page.locator("#status")).to_contain_text("Updated", timeout=15_000)
