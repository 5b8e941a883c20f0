"""The demonstration, and the dashboard's pages as a browser shows it."""

import csv
import sqlite3

import pytest
from playwright.sync_api import expect

from epivox.workers.demo import BROKEN, WAVE

SLOW = {"timeout": 30_000}
MARKUP = "<img src=x onerror=alert(1)>"


def test_it_tells_its_story_and_keeps_moving(demo, page):
    page.goto(demo.link)
    expect(page.get_by_role("heading", level=1)).to_have_text("Send tests to Harbour", **SLOW)
    expect(page.get_by_text("Simulated data.")).to_be_visible()
    expect(page.locator("[data-region]")).to_have_count(9)
    expect(page.locator(".map path")).to_have_count(9)
    first, second = (page.locator("[data-region]").nth(n) for n in (0, 1))
    expect(first).to_contain_text("Alert")
    expect(second).to_contain_text(BROKEN)
    screened = first.locator("[data-count=screened]")
    expect(screened).not_to_have_text(screened.inner_text(), **SLOW)
    assert len(demo.get("/v1/rates", region=WAVE)["rows"]) >= 120


def test_its_kiosk_offers_both_languages(demo, page):
    page.goto(f"{demo.dashboard}/kiosk")
    for name in "English", "Español":
        expect(page.get_by_role("button", name=name)).to_be_visible(**SLOW)


def test_it_never_mixes_with_real_data(demo, tmp_path):
    assert demo.cli("region", "list").stdout.splitlines()[1:] == ["real\t\t\tUTC"]
    assert "real" not in {region["code"] for region in demo.get("/v1/regions")["regions"]}
    sqlite3.connect(demo.data / "epivox.sqlite").backup(sqlite3.connect(tmp_path / "epivox.sqlite"))
    assert (
        "simulated data" in demo.cli("serve", "--data", tmp_path, "--port", 0, check=False).stderr
    )
    demo.cli("device", "add", "real", "--region", "real", "--data", tmp_path / "demo")
    assert "real data" in demo.cli("demo", "--data", tmp_path, "--port", 0, check=False).stderr


def test_a_region_has_its_charts_and_the_csv_matches_the_screen(demo, page):
    page.goto(demo.link)
    page.locator(f"[data-region={WAVE}] h3 a").click(**SLOW)
    expect(page.locator(".chart.change .annotation", has_text="alert").first).to_be_visible(**SLOW)
    expect(page.locator(".chart.prevalence .js-fill").first).to_be_visible(**SLOW)
    page.get_by_label("By").select_option("iso_week")
    cells = page.locator("tbody tr").nth(1).locator("td")
    expect(cells.first).to_contain_text("-W", **SLOW)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "simulated" in download.value.suggested_filename
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    on_screen = [text.replace(",", "") for text in cells.all_inner_texts()[:4]]
    assert on_screen == [rows[-2][name] for name in ("period", "screened", "flagged", "unusable")]


def test_a_region_shows_symptoms_and_each_age_band(demo, page):
    page.goto(demo.link)
    page.locator(f"[data-region={WAVE}] h3 a").click(**SLOW)
    [model] = (one for one in demo.get("/v1/models")["models"] if one["name"] == "symptoms")
    page.locator("#model").select_option(f"symptoms {model['version']}")
    expect(page.locator(".chart.ili .js-fill").first).to_be_visible(**SLOW)
    ages = page.locator("[data-group=age]")
    expect(ages.locator(".legendtext")).to_have_count(5, **SLOW)
    expect(ages.locator("th", has_text="Influenza-like")).to_be_visible(**SLOW)
    with page.expect_download() as download:
        ages.get_by_role("button").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    first = next(row for row in rows if row["age"] == "65+")
    shown = ages.locator("tr", has_text=first["period"]).filter(has_text="65 and over")
    expect(shown.locator("td").nth(2)).to_have_text(f"{int(first['screened']):,}")


def test_an_analyst_acts_on_alerts_devices_and_models(demo, page):
    page.goto(demo.link)
    page.get_by_role("link", name="Alerts").click(**SLOW)
    alert = page.locator("[data-kind=alert]").first
    alert.get_by_label("Note").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(alert.locator(".note")).to_contain_text(MARKUP, **SLOW)
    alert.get_by_role("button", name="Acknowledge").click()
    expect(alert).to_contain_text("acknowledged by", **SLOW)

    page.get_by_role("link", name="Models").click()
    model = page.locator("article").first
    table = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"referral_code,result\nX,neg"}
    model.get_by_label("Laboratory results").set_input_files(table)
    model.get_by_role("button", name="Upload").click()
    expect(model.get_by_role("status")).to_contain_text("1 match no screening", **SLOW)

    page.get_by_role("link", name="Devices").click()
    device = page.locator("[data-device=downs-kiosk-1]")
    device.get_by_role("button", name="Exclude from").click(**SLOW)
    expect(device).to_contain_text("Excluded", **SLOW)
    device.get_by_role("button", name="Undo").click()
    expect(device).to_contain_text("OK", **SLOW)


@pytest.mark.parametrize("role", ["viewer", "analyst"])
def test_every_page_fits_a_phone(demo, page, role):
    token = demo.cli("token", "add", role, "--role", role, "--data", demo.data).stdout.strip()
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{demo.dashboard}/#token={token}")
    pages = {"": ".spark", "alerts": ".episode", "models": "td", "region/cape": ".bars .point"}
    for name, content in (pages | {"devices": "td"} if role == "analyst" else pages).items():
        page.goto(f"{demo.dashboard}/#/{name}")
        expect(page.locator(content).first).to_be_visible(**SLOW)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name
    expect(page.locator("#public")).to_be_visible(visible=role == "viewer")
