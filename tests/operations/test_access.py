"""Who may call what, and what arbitrary requests do."""

from datetime import UTC, datetime

import httpx
import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from epivox.cli.gateway import ways_in
from epivox.cli.settings import Settings
from epivox.dashboards.routes import dashboard_routes
from epivox.store.records import Device, Grant, Presence
from epivox.store.sqlite import SqliteStore
from epivox.streams.queues.spool import Spool
from epivox.surveillance.access import issue_token, revoke_tokens
from epivox.surveillance.devices import register_device
from epivox.surveillance.region_import import import_regions
from epivox.tables import Table
from epivox.web import create_app
from tests.support.deployments import SingleMachine, bearer
from tests.support.programs import certificates, free_port
from tests.surveillance.agency import FLAG, Agency

STAFF, ANALYSTS = {"viewer", "analyst", "admin"}, {"analyst", "admin"}
DEVICES = {"device"}
EVERYONE = {"device", "monitor", *STAFF}
ROLES = {
    "healthz": None,
    "kiosk": None,  # the pages' own files, which hold no data
    "readyz": EVERYONE,
    "openapi.json": EVERYONE,
    "metrics": {"monitor", *ANALYSTS},
    "withdrawals": {"device", *ANALYSTS},
    "webhooks": {"admin"},
    "twilio": set(),
    **dict.fromkeys(["screenings", "script", "heartbeat", "asterisk"], DEVICES),
    **dict.fromkeys(["rates", "overview", "regions", "outlines", "models", "accuracy"], STAFF),
    **dict.fromkeys(["me", "alerts"], STAFF),
    **dict.fromkeys(["devices", "exclusions", "held", "rejections", "losses", "lab"], ANALYSTS),
}


def subject(path):
    return path.removeprefix("/v1").split("/")[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Every route of `serve`, without the worker that would call webhooks."""
    folder = tmp_path_factory.mktemp("site")
    with Agency(SqliteStore(folder / "db")) as site:
        site.simulate([0.01] * 60 + [0.2] * 10)
        site.detect()
        site.publish(site.model, asks=["speech"])
        register_device(site.store, Device(name="device", region="north", channel="kiosk"), None)
        site.tokens["monitor"] = issue_token(site.store, Grant(name="monitor", role="monitor"))
        phones = {"public_url": "https://voice.example.org", "twilio_auth_token": "secret"}
        options = Settings(**phones, audiosocket_port=free_port())
        routes = ways_in(options, site.store, Spool(folder / "spool"))
        site.app = create_app(*routes, dashboard_routes(site.store))
        site.client = TestClient(site.app)
        site.description = site.get("openapi.json")
        yield site


def test_every_route_lets_in_just_its_roles(site):
    revoked = issue_token(site.store, Grant(name="gone", role="admin"))
    revoke_tokens(site.store, "gone", of_device=False)
    tokens = site.tokens | {"nobody": "", "revoked": revoked}
    seen = set()
    for path, methods in site.description["paths"].items():
        seen.add(name := subject(path))
        for method in methods:
            allowed = ANALYSTS if (name, method) == ("alerts", "patch") else ROLES[name]
            replies = {
                role: site.client.request(method, path, headers=bearer(token) if token else {})
                for role, token in tokens.items()
            }
            let_in = {role for role, one in replies.items() if one.status_code not in (401, 403)}
            assert let_in == (set(tokens) if allowed is None else allowed), (method, path)
    assert seen == set(ROLES)


def test_another_site_can_neither_read_nor_frame_nor_ride_on_a_cookie(site):
    foreign = {"Origin": "https://other.example", "Access-Control-Request-Method": "POST"}
    for method, path in ("GET", "/"), ("GET", "/kiosk"), ("GET", "/v1/me"), ("OPTIONS", "/v1/lab"):
        headers = site.client.request(
            method, path, headers=foreign | bearer(site.tokens["admin"])
        ).headers
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert not [name for name in headers if name.startswith(("access-control", "set-cookie"))]


def test_a_device_withdraws_only_in_its_own_region(site):
    for region, found in ("north", True), ("south", False):
        wish = {"referral_code": site.screen(FLAG, region=region).code}
        assert site.call("POST", "withdrawals", "device", json=wish).json() == {"found": found}


def test_no_request_breaks_the_api_or_its_description(site):
    api = schemathesis.openapi.from_asgi(
        "/v1/openapi.json", site.app, headers=bearer(site.tokens["admin"])
    )
    checks = [
        schemathesis.checks.not_a_server_error,
        schemathesis.checks.response_schema_conformance,
    ]

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(data=st.data())
    def attempt(cases, role, data):
        data.draw(cases).call_and_validate(headers=bearer(site.tokens[role]), checks=checks)

    for operation in (found.ok() for found in api.get_all_operations()):
        site.store.workers.put("ready", Presence(at=datetime.now(UTC)))
        valid, invalid = (operation.as_strategy(mode) for mode in schemathesis.GenerationMode)
        attempt(valid | invalid, "device" if ROLES[subject(operation.path)] == DEVICES else "admin")


def test_names_and_notes_stay_text_on_every_page(page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    with SingleMachine(tmp_path) as machine:
        machine.data.mkdir()
        with Agency(SqliteStore(machine.data / "epivox.sqlite")) as agency:
            agency.model = agency.publish(agency.model, detects=markup, caveat=markup)
            import_regions(agency.store, Table(f"code,name\nnorth,{markup}"))
            agency.device(markup)
            agency.simulate([0.01] * 60 + [0.2] * 10)
            agency.detect()
            agency.tokens["admin"] = issue_token(agency.store, Grant(name=markup, role="admin"))
            action = {"note": markup, "acknowledged": True}
            for episode in agency.get("alerts")["alerts"]:
                agency.call("PATCH", f"alerts/{episode['id']}", "admin", json=action)
            machine.start()
            agency.publish(agency.model)
        page.goto(f"{machine.dashboard}/#token={agency.tokens['admin']}")
        links = [page.locator("a[data-region=north], [data-region=north] a").first]
        links += [page.get_by_role("link", name=name) for name in ("Alerts", "Devices", "Models")]
        for link in links:
            before = page.locator("main").inner_text()
            link.click()
            expect(page.locator("main")).not_to_have_text(before, use_inner_text=True)
            expect(page.locator("main")).to_contain_text(markup, timeout=15_000)
            assert page.locator("img[src=x]").count() == 0


def test_serve_speaks_https(tmp_path, generated):
    ca, pem = certificates(tmp_path)
    with SingleMachine(tmp_path) as machine:
        machine.env |= {"EPIVOX_TLS_CERTIFICATE": str(pem), "SSL_CERT_FILE": str(ca)}
        machine.start()
        assert machine.printed_link.startswith("https://")
        with pytest.raises(httpx.TransportError):
            httpx.get(f"{machine.gateway}/healthz")
        machine.gateway = machine.gateway.replace("http", "https")
        assert machine.send(machine.add_device("clinic", "north"), generated[:1])
