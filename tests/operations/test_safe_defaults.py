"""A log gives no lasting access, a typing error makes no store, and a restore tells the truth."""

import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from epivox.cli import app
from epivox.errors import InputError
from epivox.store.records import CatalogueEntry
from epivox.store.sqlite import SqliteStore
from epivox.streams.queues.journal_file import JournalFile
from epivox.surveillance.access import find_grant
from epivox.surveillance.journal import follow_journal
from epivox.surveillance.models import offer_models, read_catalogue
from tests.operations.clinic import Clinic
from tests.support.deployments import SingleMachine, bearer
from tests.support.programs import eventually


@pytest.fixture
def machine(tmp_path):
    with SingleMachine(tmp_path) as machine:
        machine.env |= {"EPIVOX_MODELS": "hoarseness", "EPIVOX_JOBS": "1"}
        yield machine.start()


def test_a_link_works_once_and_dies_at_the_next_start_and_its_browser_stays(machine, browser):
    [serve], printed = machine.workers, machine.workers[0].log.read_text()
    kiosk_code, code = re.findall(r"#code=(\S+)", printed)
    assert re.findall(r"epivox_[\w-]{40,}", printed) == [kiosk_code, code]
    assert httpx.get(f"{machine.gateway}/v1/me", headers=bearer(code)).status_code == 401

    with browser.new_context() as newcomer, browser.new_context() as stranger:
        (page := newcomer.new_page()).goto(machine.printed_link)
        expect(page.get_by_role("navigation")).to_be_visible(timeout=15_000)
        (other := stranger.new_page()).goto(machine.printed_link)
        expect(other.locator("#status")).to_contain_text("has been used", timeout=15_000)

        serve.kill()
        serve.start()
        unused = httpx.post(f"{machine.gateway}/v1/sign-in", headers=bearer(kiosk_code))
        assert unused.status_code == 401
        (page := newcomer.new_page()).goto(machine.printed_link)
        page.get_by_role("button", name="Sign out").click()
        page.reload()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

        page.goto(re.search(r"Kiosk: +(\S+)", serve.log.read_text())[1])
        token = eventually(lambda: page.evaluate("localStorage.getItem('epivox-kiosk')"))
        assert httpx.get(f"{machine.gateway}/v1/script", headers=bearer(token)).is_success


@pytest.mark.parametrize(
    "command",
    [
        "withdraw 42QM-UKEH-N6DW", "token revoke a", "token list", "device remove a", "device list",
        "region list", "model list", "webhook list", "losses", "clock", "backup file",
    ],
)  # fmt: skip
def test_a_mistyped_folder_is_not_taken_for_an_empty_store(tmp_path, command):
    with pytest.raises(InputError, match="holds no store"):
        CliRunner().invoke(
            app, [*command.split(), "--data", str(tmp_path / "typo")], catch_exceptions=False
        )
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("command", ["device add a --region a", "token add a --role viewer"])
def test_a_command_that_creates_a_store_says_so(tmp_path, command):
    runs = [
        CliRunner().invoke(app, [*command.split(), "--replace", "--data", str(tmp_path)])
        for _ in range(2)
    ]
    assert ["Creating a new store" in one.stderr for one in runs] == [True, False]


def test_a_restore_on_one_machine_keeps_withdrawals_or_says_what_is_back(machine, tmp_path):
    clinic, [serve], leaver = Clinic(machine, "north"), machine.workers, machine.add_token("admin")
    assert machine.analyst
    clinic.send(range(3))
    clinic.await_count(3)
    machine.cli("backup", "backup")
    clinic.send([3])
    clinic.await_count(4)
    serve.kill()
    machine.cli("withdraw", clinic.codes[0])
    machine.cli("token", "revoke", "admin")

    said = machine.cli("restore", "backup", "--data", tmp_path / "elsewhere").stdout
    assert "withdrawn or revoked since then may be back" in said
    assert "the tokens of admin, analyst, north" in said

    shutil.copy(machine.data / "journal.sqlite", tmp_path / "elsewhere")
    moved = SqliteStore(tmp_path / "elsewhere" / "epivox.sqlite")
    follow_journal(moved, JournalFile(tmp_path / "elsewhere" / "journal.sqlite"))
    assert (find_grant(moved, leaver), list(moved.losses.all())) == (None, [clinic.codes[3]])

    for file in machine.data.glob("epivox.sqlite*"):
        file.unlink()
    assert "epivox restore" in machine.cli("serve", "--port", 0, check=False).stderr
    assert "stays so" in machine.cli("restore", "backup").stdout
    serve.start()
    assert (clinic.counted(), clinic.lost()) == (2, {3})
    assert httpx.get(f"{machine.gateway}/v1/me", headers=bearer(leaver)).status_code == 401


def test_readiness_names_a_model_that_cannot_be_loaded_and_a_broken_spool(machine):
    eventually(lambda: not machine.readiness())
    [entry] = read_catalogue(machine.store).models
    absent = entry.description.model_copy(update={"name": "absent"})
    offer_models(machine.store, [CatalogueEntry(description=absent)])
    (clinic := Clinic(machine, "north")).send([0])
    eventually(lambda: "epivox model retire" in machine.readiness())
    assert "absent" in machine.doctor()
    machine.cli("model", "retire", "absent")
    clinic.await_count(1)
    shutil.rmtree(machine.spool)
    assert "the spool cannot be written" in machine.readiness()
