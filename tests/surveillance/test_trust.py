"""What a model may say depends on whether it was validated at the site, and on how well it did."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epivox.epi.accuracy import is_trusted, lowest_auc
from epivox.messages import ModelDescription, Validation
from epivox.model.evaluation.auc import auc
from epivox.model.folder import shipped_names
from epivox.model.loading import load_screener
from epivox.streams.gateway.intake import Intake
from tests.surveillance.agency import CLEAR, FLAG

WAVE = [0.01] * 70 + [0.1] * 14
RISE = {("watch", "north", None), ("alert", "north", None)}


def elsewhere(model, *channels):
    """Return the model's tables as if those of these channels came from another site."""
    return [t.model_copy(update={"local": t.channel not in channels}) for t in model.validation]


def publish_experimental(agency, validation):
    return agency.publish(agency.model, name="trial", experimental=True, validation=validation)


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_validation_gives_a_rate_and_no_prevalence(agency, name):
    model = agency.publish(load_screener(name).description)
    for table in model.validation:
        fields = {"model": model, "channel": table.channel, "answers": {"symptoms": []}}
        fields |= {} if model.is_symptoms_only else {"task": table.task}
        for score in [1.0] * 3 + [0.0] * 12:
            agency.screen(score, **fields)
    [row] = agency.rows(model=name)
    assert (row["rate"], row["prevalence"], row["rogan_gladen"]) == (0.2, None, None)
    assert "not_validated" in row["status"]


def test_the_change_is_the_same_wherever_the_validation_was_made(agency):
    agency.simulate(WAVE)
    local = agency.rows()[-1]
    agency.publish(agency.model, validation=elsewhere(agency.model, "kiosk"))
    borrowed = agency.rows()[-1]
    assert borrowed["change"] == local["change"] > 0.05
    assert (borrowed["prevalence"], agency.detect()) == (None, RISE)


@pytest.mark.parametrize(
    ("version", "local", "experimental"),
    [
        ("a930bc2f", [False, False], False),
        ("a930bc2f+lab123456", [False, True], False),
        ("a083e719", [False, False], True),
        ("a083e719+lab123456", [False, True], True),
    ],
)
def test_a_description_of_the_first_release_is_understood(agency, version, local, experimental):
    fields = json.loads(agency.model.model_dump_json(exclude={"experimental"}))
    for table, area in zip(fields["validation"], (0.9, None), strict=True):
        del table["local"]
        table["auc"] = area
    model = ModelDescription.model_validate(fields | {"version": version})
    assert ([one.local for one in model.validation], model.experimental) == (local, experimental)
    assert ModelDescription.model_validate_json(model.model_dump_json()) == model


def test_an_experimental_model_keeps_its_series_and_opens_no_episode(agency):
    model = publish_experimental(agency, elsewhere(agency.model, "kiosk"))
    agency.simulate(WAVE, model=model)
    agency.simulate([0.01] * len(WAVE), channel="telephone", region="south", model=model)
    assert agency.detect() == set()
    assert agency.rows(model="trial", region="north")[-1]["change"] > 0.05
    levels = [agency.card(region, model="trial")["level"] for region in ("north", "south")]
    assert levels == ["experimental", "usual"]

    publish_experimental(agency, agency.model.validation)
    assert agency.detect() == RISE


def test_a_validated_channel_lends_no_trust_to_another(agency):
    model = publish_experimental(agency, elsewhere(agency.model, "kiosk"))
    agency.simulate(WAVE, model=model)
    agency.simulate([0.01] * len(WAVE), channel="telephone", model=model)
    assert agency.detect() == set()


def test_a_person_hears_the_most_urgent_outcome_of_the_trusted_models(agency):
    intake = Intake(agency.store, queue=None)
    trial = publish_experimental(agency, elsewhere(agency.model, "kiosk"))

    def told(channel, *verdicts):
        visits = [agency.screen(score, model=model, channel=channel) for model, score in verdicts]
        results = [agency.store.results.get(visit.key) for visit in visits]
        both = results[0].model_copy(update={"entries": [one.entries[0] for one in results]})
        assert len(intake.verdicts(both)) == len(verdicts)
        return intake.advice_by_part(both).recording

    assert told("kiosk", (trial, FLAG)) is None
    assert told("kiosk", (trial, FLAG), (agency.model, CLEAR)) == "not_flagged"
    assert told("kiosk", (trial, CLEAR), (agency.model, None)) == "unusable"
    assert told("telephone", (agency.model, CLEAR), (trial, FLAG)) == "flagged"
    assert told("telephone", (agency.model, None), (trial, CLEAR)) == "not_flagged"


@pytest.mark.parametrize(
    ("negatives", "positives", "trusted"),
    [
        ([90, 10], [84, 16], False),  # near chance
        ([17, 3], [10, 10], False),  # promising, but too few to be sure
        ([170, 30], [100, 100], True),
        ([10, 0], [0, 10], False),
    ],
)
def test_a_local_validation_must_show_that_the_model_works(negatives, positives, trusted):
    place = {"task": "cough", "channel": "kiosk", "unusable": 0, "auc": None, "local": True}
    table = Validation(negatives=negatives, positives=positives, **place)
    shipped = load_screener("covid-cough").description
    assert not any(is_trusted(shipped, one.channel, one.task) for one in shipped.validation)
    model = shipped.model_copy(update={"validation": [table]})
    assert is_trusted(model, "kiosk", "cough") == trusted


@given(st.lists(st.tuples(st.integers(10, 60), st.integers(10, 60)), min_size=2, max_size=9))
def test_the_bound_lies_below_the_auc_and_nears_it_with_more_people(counts):
    negatives, positives = np.array(counts).T
    bins = np.arange(len(counts))
    scores = np.r_[np.repeat(bins, negatives), np.repeat(bins, positives)]
    area = auc(np.arange(len(scores)) >= negatives.sum(), scores)
    few, many = (area - lowest_auc(n * negatives, n * positives) for n in (1, 100))
    assert 0 < many == pytest.approx(few / 10, rel=0.03)
