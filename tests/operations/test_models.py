"""The models in service are one stated set, whatever each worker was started with."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from epivox.audio.codec import decode
from epivox.errors import InputError, UnavailableError
from epivox.model.folder import model_folder
from epivox.model.loading import load_screener
from epivox.model.transport import read_files
from epivox.store.records import CatalogueEntry
from epivox.surveillance.models import offer_models, promote, read_catalogue, retire, state_service
from epivox.workers.screeners import OwnModel, Screeners
from tests.support.builders import screening, variant
from tests.support.deployments import Cluster, SingleMachine, bearer
from tests.support.programs import eventually, redis_server
from tests.surveillance.agency import Agency


@pytest.fixture
def named(screener):
    """Turns words such as `a1` and `a2?` into versions of models. A question mark is shadow."""

    def entry(word):
        model = screener.description.model_copy(update={"name": word[0], "version": word[1]})
        return CatalogueEntry(description=model, shadow=word.endswith("?"))

    return lambda words: [entry(word) for word in words.split()]


def in_service(store):
    serving = (one for one in read_catalogue(store).models if not one.retired_at)
    return " ".join("".join(one.version) + "?" * one.shadow for one in serving)


def test_workers_only_move_the_set_forward(store, named):
    for options, expected in [
        ("a1", "a1"),
        ("a1 b1 a2?", "b1 a1 a2?"),
        ("a1", "b1 a1 a2?"),
        ("a2", "a2 b1"),
        ("a1 b1 a2?", "a2 b1"),
        ("a2 a3", "a3 a2 b1"),
    ]:
        offer_models(store, named(options))
        assert in_service(store) == expected, options
    retire(store, "b", None)
    offer_models(store, named("b1"))
    assert in_service(store) == "a3 a2"
    assert len(read_catalogue(store).models) == 4


def test_a_machine_states_the_set_and_a_plain_restart_changes_nothing(store, named):
    state_service(store, named("a1 b1"))
    retire(store, "b", None)
    state_service(store, named("a1 b1"))
    assert in_service(store) == "a1"
    [entry, other] = named("a1 b1")
    edited = entry.description.model_copy(update={"caveat": "Edited."})
    state_service(store, [CatalogueEntry(description=edited), other])
    assert read_catalogue(store).models[0].description == edited
    state_service(store, named("b1 a2?"))
    assert in_service(store) == "b1 a2?"


def test_a_wrong_command_names_its_cause(store, named):
    state_service(store, named("a1 a2? a3?"))
    for command, name, version, cause in [
        (retire, "x", None, "no model x is in service"),
        (retire, "a", "1", "the only model that answers"),
        (promote, "a", None, "--version 2 or 3"),
        (promote, "a", "1", "no model a 1 is in shadow or retired"),
        (promote, "a", "2", "lacks the files"),
    ]:
        with pytest.raises(InputError, match=cause):
            command(store, name, version)
    assert in_service(store) == "a1 a2? a3?"


def test_an_old_worker_with_shadow_retracts_no_alert(store):
    with Agency(store) as agency:
        new = agency.model.model_copy(update={"version": "2"})
        old_options = [CatalogueEntry(description=agency.model)]
        old_options.append(CatalogueEntry(description=new, shadow=True))
        offer_models(store, old_options)
        agency.simulate([0.01] * 70 + [0.1] * 14, model=new)
        assert not agency.detect()
        offer_models(store, [CatalogueEntry(description=new)])
        assert ("alert", "north", None) in (raised := agency.detect())
        offer_models(store, old_options)
        assert agency.detect() == raised


def test_a_retired_model_scores_only_what_was_accepted_for_it(store, screener):
    cough = screener.description.model_copy(update={"name": "c", "min_seconds": {"cough": 1}})
    own = [OwnModel(screener), OwnModel(type("Cough", (), {"description": cough}))]
    (screeners := Screeners(store, own)).announce()
    retire(store, "c", None)
    now = datetime.now(UTC)
    [(chosen, _)] = screeners.for_screening(screening(task="cough", accepted_at=now))
    assert chosen.description == cough
    with pytest.raises(InputError, match="no model here takes cough"):
        screeners.for_screening(screening(task="cough", accepted_at=now + timedelta(hours=1)))


@pytest.mark.parametrize("damage", [{"graph.onnx": b""}, {"../outside": b""}])
def test_a_worker_waits_for_a_model_that_it_cannot_load(store, screener, damage):
    Screeners(store, [OwnModel(screener, files=read_files("hoarseness") | damage)]).announce()
    with pytest.raises(UnavailableError, match=r"hoarseness .* does not load here"):
        Screeners(store, []).for_screening(screening())


def test_a_retired_model_without_files_holds_up_no_message(store, screener):
    """A store that was upgraded has such models."""
    cough = load_screener("covid-cough").description
    own = cough.model_copy(update={"name": "own", "min_seconds": {"vowel": 1}})
    state_service(store, [CatalogueEntry(description=model) for model in (cough, own)])
    (screeners := Screeners(store, [OwnModel(screener)], alone=True)).announce()
    [(chosen, _)] = screeners.for_screening(screening(task="cough"))
    assert chosen.description == cough
    with pytest.raises(InputError, match="lacks its files"):
        screeners.for_screening(screening(task="vowel"))


def upload(deployment, token, name, **files):
    fields, url = {"consent": "true", "id": name}, f"{deployment.gateway}/v1/screenings"
    return httpx.post(url, headers=bearer(token), data=fields, files=files, timeout=30).status_code


def asked(deployment, token):
    script = httpx.get(f"{deployment.gateway}/v1/script", headers=bearer(token)).json()
    return {step["task"] for step in script["steps"]}


def test_a_model_that_serve_no_longer_names_is_not_asked_for(tmp_path, generated):
    with SingleMachine(tmp_path) as machine:
        token = machine.start().add_device("clinic", "north")
        assert asked(machine, token) == {"speech", "cough"}
        machine.workers[0].kill()
        machine.env["EPIVOX_MODELS"] = "hoarseness"
        audio = generated[0].read_bytes()
        machine.produce(screening(audio, "cough", id="waited", device="clinic").pack())
        assert asked(machine.start(), token) == {"speech"}
        assert upload(machine, token, "new", cough=audio) == 422
        [waited] = machine.answers(token, ["waited"])
        assert [one["model"] for one in waited["results"]] == ["covid-cough"]
        machine.cli("model", "promote", "covid-cough")
        assert upload(machine, token, "new", cough=audio) == 202


def test_mixed_workers_score_everything_through_a_rolling_upgrade(kafka, tmp_path, generated):
    local, audio = tmp_path / "local", generated[0].read_bytes()
    shutil.copytree(model_folder("hoarseness"), local)
    manifest = json.loads((local / "manifest.json").read_bytes())
    first, manifest["description"]["version"] = manifest["description"]["version"], "local"
    (local / "manifest.json").write_text(json.dumps(manifest))

    def scored(batch):
        ids = [f"{batch}-{n}" for n in range(12)]
        for number, name in enumerate(ids):
            own = variant(decode(audio, max_seconds=99), number)
            assert upload(cluster, token, name, speech=own, cough=own) == 202
        return {
            frozenset((one["model"], one["model_version"] == "local") for one in answer["results"])
            for answer in cluster.answers(token, ids)
        }

    with redis_server(tmp_path) as server, Cluster(tmp_path, kafka, server) as cluster:
        token = cluster.start(workers=1).add_device("clinic", "north")
        options = "--model", "hoarseness", "--shadow", local
        cluster.workers.append(cluster.launch("other", "worker", *options, ready="Worker:"))
        eventually(cluster.workers_have_joined)
        assert scored("mixed") == {frozenset({("hoarseness", False), ("covid-cough", False)})}
        [row] = cluster.get("/v1/rates", model_version="local")["rows"]
        assert row["screened"] == 12

        cluster.cli("model", "promote", "hoarseness")
        cluster.workers[1].kill()
        cluster.workers[1].start()
        assert scored("promoted") == {frozenset({("hoarseness", True), ("covid-cough", False)})}
        cluster.cli("model", "retire", "covid-cough")
        assert (asked(cluster, token), upload(cluster, token, "x", cough=audio)) == (
            {"speech"},
            422,
        )
        listed = cluster.cli("model", "list").stdout.splitlines()
        assert (listed[0], f"hoarseness\t{first}\tretired" in listed) == (
            "hoarseness\tlocal\tlive",
            True,
        )
