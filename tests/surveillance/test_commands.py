import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from epivox.cli import app
from epivox.errors import InputError
from epivox.model.loading import load_screener
from epivox.store.base import ONLY
from epivox.store.records import CatalogueEntry
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from epivox.surveillance.access import find_grant
from epivox.surveillance.models import read_catalogue
from tests.support.builders import new_store
from tests.support.programs import eventually
from tests.surveillance.agency import Agency


@pytest.fixture
def run(tmp_path):
    def run(*args):
        line = [*map(str, args), "--data", str(tmp_path)]
        return CliRunner().invoke(app, line, catch_exceptions=False).stdout

    run.store = new_store(SqliteStore(tmp_path / "epivox.sqlite"))
    return run


def test_listed_regions_can_be_imported_again(run, tmp_path):
    table = tmp_path / "regions.csv"
    table.write_text(
        'Code,Name,Parent,Time zone\n06001,"Alameda, CA",06\n06,California,,US/Pacific'
    )
    run("region", "import", table)
    table.write_text(listed := run("region", "list"))
    assert "06001\tAlameda, CA\t06\tUS/Pacific" in listed
    run("region", "import", table)
    assert run("region", "list") == listed


def test_tokens_end_with_their_device_or_person(run):
    tokens = [
        run("device", "add", "x", "--region", "north").strip(),
        run("token", "add", "x", "--role", "viewer").strip(),
    ]
    assert (run("device", "list"), run("token", "list")) == ("x\tnorth\tupload\n", "x\tviewer\n")
    run("device", "remove", "x")
    assert [bool(find_grant(run.store, token)) for token in tokens] == [False, True]
    run("token", "revoke", "x")
    assert not run.store.tokens.all()


def test_laboratory_results_give_a_model_that_loads(run, tmp_path, screener):
    table, out = tmp_path / "lab.csv", tmp_path / "local"
    with Agency(run.store) as agency:
        agency.model = agency.publish(screener.description)
        with pytest.raises(InputError, match="no channel has enough results"):
            run("lab", "recalibrate", "hoarseness", "--out", out)
        cases = [(1.0, "pos")] * 24 + [(1.0, "neg"), (0.0, "pos")] * 6 + [(0.0, "neg")] * 24
        lines = [f"{agency.screen(score).code};{result}" for score, result in cases]
    table.write_text("\n".join(["referral_code;result", *lines]))
    report = run("lab", "import", table, "--model", "hoarseness")
    assert "60 added" in report
    assert "sensitivity                80.0 %" in report

    run("lab", "recalibrate", "hoarseness", "--out", out)
    local = load_screener(str(out)).description
    assert local.version.startswith(f"{screener.description.version}+lab")
    [kiosk] = [one for one in local.validation if (one.channel, one.task) == ("kiosk", "speech")]
    assert (kiosk.positives[-1], kiosk.negatives[0]) == (24, 24)


def test_running_workers_tell_of_an_alert_once(deployment, receiver):
    """In the cluster, two workers look for it."""
    if url := deployment.env.get("EPIVOX_REDIS_URL"):
        store = RedisStore(url)
    else:
        store = SqliteStore(deployment.folder / "data" / "epivox.sqlite")
    deployment.cli("webhook", "add", receiver.url, "--kind", "alert")
    catalogue = read_catalogue(store)
    with Agency(store) as agency:
        # It is listed last and takes no audio, so that other tests keep seeing the real models.
        simulated = CatalogueEntry(description=agency.model.model_copy(update={"min_seconds": {}}))
        catalogue.models.append(simulated)
        store.catalogue.put(ONLY, catalogue)
        agency.simulate([0.01] * 70 + [0.2] * 5, region="webhooked")
    eventually(lambda: receiver.requests)
    seen = datetime.now(UTC)
    eventually(lambda: datetime.fromisoformat(deployment.get("/v1/me")["latest_pass"]["at"]) > seen)
    [listed] = deployment.cli("webhook", "list").stdout.splitlines()
    assert listed.endswith("0 waiting")
    deployment.cli("webhook", "remove", listed.split()[0])
    [message] = receiver.requests
    assert json.loads(message.body)["data"]["region"] == "webhooked"
