"""A site's languages, and the recordings of their texts."""

import re
import shutil

import pytest
from fastapi.testclient import TestClient

from epivox.cli.gateway import ways_in
from epivox.cli.settings import Settings
from epivox.errors import InputError
from epivox.streams.visit.keypad import SPELLING
from epivox.streams.visit.prompt_files import NotRecordedError, find_prompt_files
from epivox.streams.visit.prompts import ENGLISH, SPANISH, english, read_languages, read_prompts
from epivox.streams.visit.questions import QUESTIONS
from epivox.streams.visit.script import Script
from epivox.web import create_app
from tests.intake.callers import write_tones
from tests.support.deployments import bearer
from tests.support.programs import epivox


@pytest.fixture
def released_prompts(released, tmp_path):
    """A site's copy of the released English folder, which is in format 1."""
    source = released[1].removeprefix("PYTHONPATH=") + "/epivox/streams/flow/english"
    return shutil.copytree(source, tmp_path / "own")


def edit(folder, old, new):
    path = folder / "prompts.toml"
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def recordings(folder):
    return find_prompt_files(folder, read_prompts(folder))


def test_spanish_has_every_text_and_says_that_it_is_unchecked():
    spanish = read_prompts(SPANISH)
    assert (spanish.name, spanish.checked) == ("Español", False)
    for section in "spoken", "screen", "telephone":
        assert getattr(spanish, section).keys() == getattr(english(), section).keys()
    with pytest.raises(NotRecordedError):
        recordings(SPANISH)


def test_each_option_has_a_text_and_each_letter_its_own_keys():
    for question in QUESTIONS.values():
        assert {question.prompt, *question.keys.values()} <= english().spoken.keys()
    assert sorted(SPELLING.values()) == sorted("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")


def test_a_translation_must_be_whole(tmp_path):
    shutil.copy(ENGLISH / "prompts.toml", tmp_path)
    edit(tmp_path, "\nsymptoms =", "\nsymptom =")
    with pytest.raises(InputError, match=r"\[spoken\] lacks symptoms"):
        read_prompts(tmp_path)


def test_a_folder_of_format_1_works_without_the_questions(released_prompts):
    prompts = read_prompts(released_prompts)
    assert "speech" in recordings(released_prompts)
    script = Script(device="d", region="r", steps=[], prompts=prompts, questions=["age"])
    assert not script.in_language("en").questions
    assert all(prompts.labels.values())

    edit(released_prompts, "version = 1", 'version = 2\nname = "English"')
    with pytest.raises(InputError, match=r"lacks .*ask_age"):
        read_prompts(released_prompts)


@pytest.mark.parametrize("key", ["consent", "speech"])
def test_shipped_audio_beside_another_text_is_refused(released_prompts, key):
    edit(released_prompts, f'\n{key} = "', f'\n{key} = "Hola. ')
    with pytest.raises(InputError, match=f"recordings of {key} do not match"):
        recordings(released_prompts)
    shutil.copy(write_tones(released_prompts.with_name("tones")) / f"{key}.wav", released_prompts)
    assert recordings(released_prompts)[key].suffix == ".wav"  # nobody knows what this one says


def test_doctor_and_a_telephone_gateway_refuse_audio_that_does_not_match(tmp_path):
    folder = shutil.copytree(ENGLISH, tmp_path / "own")
    edit(folder, english().spoken["consent"], read_prompts(SPANISH).spoken["consent"])
    env = {"EPIVOX_DATA": str(tmp_path), "EPIVOX_PROMPTS": str(folder), "EPIVOX_MODELS": "symptoms"}
    doctor = epivox("doctor", env=env | {"EPIVOX_LANGUAGES": "es"}, check=False)
    assert "recordings of consent do not match" in doctor.stdout
    assert re.search("in es are whole, but no speaker.*no telephone offers", doctor.stdout)
    twilio = {"EPIVOX_TWILIO_AUTH_TOKEN": "a", "EPIVOX_PUBLIC_URL": "https://voice.example.org"}
    serve = epivox("serve", "--port", 0, env=env | twilio, check=False)
    assert serve.returncode
    assert "recordings of consent do not match" in serve.stderr


def test_format_2_needs_a_record_of_what_each_recording_says(tmp_path):
    assert recordings(write_tones(tmp_path))
    edit(tmp_path, "How old are you?", "What is your age?")
    with pytest.raises(InputError, match="recordings of ask_age do not match"):
        recordings(tmp_path)
    (write_tones(tmp_path) / "press_4.wav").unlink()
    with pytest.raises(InputError, match="no recording of press_4"):
        recordings(tmp_path)


def test_a_site_lists_its_languages(tones):
    assert [*read_languages(None, [])] == [ENGLISH]
    assert [*read_languages(None, ["es", "en"])] == [SPANISH, ENGLISH]
    assert [*read_languages(tones, ["es", "en"])] == [tones, SPANISH]
    for listed, cause in (["fr"], "neither en, es nor a folder"), (["en", str(tones)], "twice"):
        with pytest.raises(InputError, match=cause):
            read_languages(None, listed)


@pytest.mark.parametrize(
    ("settings", "questions"),
    [
        ({}, ["age", "sex", "symptoms"]),
        ({"ask_sex": False}, ["age", "symptoms"]),
        ({"ask_age": False, "ask_symptoms": False}, ["sex"]),
    ],
)
def test_a_site_switches_each_question_off(site, settings, questions):
    routes = ways_in(Settings(languages="en,es", **settings), site.store, site.spool)
    client = TestClient(create_app(*routes), headers=bearer(site.add_device()[0]))
    script = Script(**client.get("/v1/script?version=2").json())
    assert script.questions == questions
    assert [one.name for one in script.languages] == ["English", "Español"]
