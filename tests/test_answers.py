"""A person's answers, from the upload to the rates."""

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epivox.errors import InputError, validate
from epivox.messages import SYMPTOMS, Answers, Screening, age_band, read_symptoms, referral_code
from epivox.model.loading import load_screener
from epivox.store.records import CatalogueEntry
from epivox.streams.archive import Archive
from epivox.streams.gateway.intake import ScreeningFields
from epivox.surveillance import models
from epivox.surveillance.figures.accuracy import recalibrated
from epivox.surveillance.reader import Reader
from epivox.surveillance.withdrawal import withdraw
from epivox.workers.scoring import Scorer
from epivox.workers.screeners import OwnModel, Screeners
from tests.support.builders import hiss, screening, speak, wav
from tests.surveillance.agency import Agency, figures
from tests.test_gateway import Gateway

SYMPTOMS_MODEL = load_screener("symptoms")
quick = settings(max_examples=60, derandomize=True)


@quick
@given(st.permutations(SYMPTOMS), st.integers(0, 6), st.sampled_from("_ -"), st.booleans())
def test_symptoms_are_read_in_any_order_case_and_spacing(names, count, space, shout):
    text = " , ".join(name.replace("_", space) for name in names[:count] * 2) or " none"
    found = read_symptoms(text.upper() if shout else text)
    assert found == [name for name in SYMPTOMS if name in names[:count]]


def test_the_edges_of_the_age_bands():
    bands = [age_band(years) for years in (0, 17, 18, 39, 40, 64, 65, 120)]
    assert bands == [band for band in ("0-17", "18-39", "40-64", "65+") for _ in range(2)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"age": "137"}, "age: must be whole years"),
        ({"age": "37.5"}, "age: must be whole years"),
        ({"age": "-37"}, "age: must be whole years"),
        ({"age": "37", "age_band": "65+"}, "disagree"),
        ({"sex": "yes"}, "sex"),
        ({"language": "Spanish"}, "BCP 47"),
        ({"symptoms": "feverr"}, "'feverr' is not a symptom"),
        ({"symptoms": "none,cough"}, "none cannot be listed"),
    ],
)
def test_a_bad_answer_is_named_and_the_age_is_never_shown(fields, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        validate(ScreeningFields, fields)
    assert "37" not in str(refusal.value)


def test_version_1_never_has_answers_whatever_its_producer_added():
    fields = msgpack.unpackb(screening().pack())
    assert fields["version"] == 2
    old = fields | {"version": 1, "answers": "free text", "language": "Español"}
    read = Screening.unpack(msgpack.packb(old))
    assert (read.answers, read.language, read.tasks) == (Answers(), None, ["speech"])


def test_a_form_without_a_file_carries_the_band_and_never_the_age(tmp_path):
    gateway = Gateway(tmp_path, SYMPTOMS_MODEL)
    form = {"consent": "true", "age": 71, "sex": "Female", "language": "es-MX"}
    post = gateway.client.post
    assert "no recording" in post("/v1/screenings", data=form).json()["detail"]
    form |= {"symptoms": ["Sore throat", "fever"], "id": "a"}
    assert post("/v1/screenings", data=form | {"consent": "false"}).status_code == 422
    assert post("/v1/screenings", data=form).status_code == 202
    sent = []
    gateway.spool.drain(sent.append)
    gateway.scorer.handle(*sent)
    answers = {"age_band": "65+", "sex": "female", "symptoms": ["fever", "sore_throat"]}
    assert [msgpack.unpackb(one)["answers"] for one in sent] == [answers]
    done = gateway.client.get("/v1/screenings/a").json()
    assert (done["language"], done["advice"]) == ("es-MX", None)  # it is about recordings
    assert done["parts"] == {"answers": {"outcome": "flagged", "cause": None}}


def test_answers_alone_are_refused_where_no_model_takes_them(tmp_path, screener):
    reply = Gateway(tmp_path, screener).post([], symptoms="none")
    assert "no model here takes answers without a recording" in reply.json()["detail"]


@pytest.fixture
def site(store, screener, tmp_path):
    """An agency that runs the real `symptoms` and `hoarseness`, and keeps audio."""
    with Agency(store) as site:
        screeners = Screeners(store, [OwnModel(SYMPTOMS_MODEL), OwnModel(screener)], alone=True)
        screeners.announce()
        scorer = Scorer(store, screeners, Archive(tmp_path / "kept", 9))

        def send(audio=None, fields=(), **answers):
            fields = {"id": f"v{next(site.ids)}", "answers": answers, **dict(fields)}
            visit = screening(audio, **fields, **({} if audio else {"recordings": []}))
            scorer.handle(visit.pack())
            return visit, store.results.get(visit.key)

        site.send = send
        yield site


def test_answers_count_without_usable_audio_and_are_never_taken_for_copies(site, tmp_path):
    for audio in [None, wav(hiss(1)), b"not audio"] * 2:
        site.send(audio, {"training_consent": True}, symptoms=[])
    site.send(wav(hiss(1)), sex="male")
    _, rejected = site.send(b"not audio", sex="male")
    assert rejected.rejected
    counts = figures(site.rows(), "model", "screened", "unusable", "repeats")
    assert counts == [("hoarseness", 0, 5, 0), ("symptoms", 6, 0, 0)]
    assert len(list((tmp_path / "kept").iterdir())) == 2


def test_a_copy_of_usable_audio_is_a_repeat_for_the_symptoms_too(site):
    voice = wav(speak(0))
    results = [site.send(voice, symptoms=answer)[1] for answer in ([], ["fever"], [])]
    assert [entry.verdict.model for entry in results[0].entries] == ["hoarseness", "symptoms"]
    assert figures(site.rows(), "screened", "repeats") == [(1, 2), (1, 2)]


def test_a_callers_answers_count_once(site):
    for _ in range(2):
        site.send(None, {"callers": ["a"], "channel": "telephone"}, symptoms=["cough"])
    assert figures(site.rows(), "screened", "repeats", "ari_count") == [(1, 1, 1)]


def test_rates_by_age_and_sex_with_syndromes_and_a_withdrawal(site):
    site.send(age_band="65+", sex="female", symptoms=["fever", "cough"])
    site.send(age_band="65+", sex="male", symptoms=["fever", "runny_nose"])
    site.send(age_band="18-39", sex="female", symptoms=["fever", "loss_of_smell"])
    visit, _ = site.send(symptoms=["fever", "sore_throat"])
    names = "screened", "ili_count", "ari_count"
    by_age = figures(site.rows(by="age"), "age", *names)
    assert by_age == [("18-39", 1, 0, 0), ("65+", 2, 1, 2), ("unknown", 1, 1, 1)]
    assert figures(site.rows(sex="female"), *names) == [(2, 1, 1)]
    [row] = site.rows()
    assert (row["ili"], row["ari"], row["prevalence"]) == (0.5, 0.75, None)
    assert (row["ili_low"], row["ili_high"]) == pytest.approx((0.150, 0.850), abs=1e-3)
    withdraw(site.store, referral_code(visit.key))
    assert figures(site.rows(), *names) == [(3, 1, 2)]


def test_laboratory_results_give_the_symptoms_a_prevalence(site):
    rows = ["referral_code,result"]
    for number in range(60):
        ill = number % 2
        visit, _ = site.send(symptoms=["fever"] * (ill != (number < 6)))
        rows.append(f"{referral_code(visit.key)},{'pos' if ill else 'neg'}")
    assert site.call("POST", "lab?model=symptoms", content="\n".join(rows)).json()["added"] == 60
    local = recalibrated(Reader(site.store), SYMPTOMS_MODEL.description)
    site.publish(local)
    for number in range(20):
        answers = Answers(symptoms=["fever"] * (number % 2))
        site.screen(SYMPTOMS_MODEL.screen([], answers).score, model=local, answers=answers)
    assert site.rows(model_version=local.version)[0]["prevalence"] == pytest.approx(0.5)


def test_a_symptoms_model_that_joins_a_cluster_never_comes_first(store, screener):
    voice, answers = (CatalogueEntry(description=s.description) for s in (screener, SYMPTOMS_MODEL))
    models.offer_models(store, [voice])
    models.offer_models(store, [voice, answers])
    assert models.read_catalogue(store).models == [voice, answers]
