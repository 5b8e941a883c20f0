import asyncio
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epivox.audio import RATE_HZ
from epivox.audio.codec import decode, read_audio
from epivox.errors import UnavailableError
from epivox.messages import MAX_RECORDINGS, MAX_SECONDS, Answers
from epivox.streams.visit.advice import Advice, Judgement, PartAdvice, advise
from epivox.streams.visit.flow import run_visit
from epivox.streams.visit.line import Line
from epivox.streams.visit.prompts import english
from epivox.streams.visit.recording_attempt import RecordingAttempt
from epivox.streams.visit.script import Script, Step, plan_steps
from epivox.streams.visit.submitter import Submitted
from tests.support.builders import hiss

SPEECH = Step(task="speech", wanted_s=30, least_s=5)
VOWEL = Step(task="vowel", wanted_s=4, least_s=1)


def bursts(count, on_s=0.4, off_s=0.4):
    """Sound of a known length, over a faint background."""
    tone = 6000 * np.sin(np.arange(round(on_s * RATE_HZ)) * 0.08)
    sound = np.tile(np.pad(tone, (round(off_s * RATE_HZ), 0)), count)
    sound = np.pad(sound, (0, 9 * RATE_HZ))
    return (sound + hiss(len(sound) / RATE_HZ) / 100).astype(np.int16)


def attempt_of(samples, step=SPEECH):
    attempt = RecordingAttempt(step, RATE_HZ)
    attempt.add(np.clip(samples, -32768, 32767).astype(np.int16).tobytes())
    return attempt


class Person(Line):
    """Makes one sound for each attempt, and hangs up when a sound ends before its attempt.

    A sound of None skips the step. `keys` answers the questions, and `offers` are taken up in turn.
    """

    submits_on_leaving = True

    def __init__(self, *sounds, consents=True, keys=(), offers=()):
        super().__init__(RATE_HZ)
        self.sounds, self.consents, self.told = list(sounds), consents, []
        self.keys, self.offers = list(keys), list(offers)

    async def ask_consent(self, prompts):
        self.hear(bursts(80).tobytes())
        return self.consents

    async def ask_to_keep(self):
        self.told.append("keep")
        return True

    async def ask(self, question):
        return list(self.keys.pop(0))

    async def instruct(self, prompts, may_skip):
        self.check()
        self.told.append(" ".join(prompts))
        if isinstance(self.sounds[0], str):
            self.press(self.sounds.pop(0))
            self.check()
        return self.sounds[0] is not None or bool(self.sounds.pop(0))

    async def record(self, step, needs_voice):
        return await super().record(step, needs_voice=False)  # a steady tone is unlike speech

    async def show_progress(self, attempt):
        self.hear(self.sounds.pop(0).tobytes())
        if not attempt.finished:
            self.hang_up()

    async def ask_to_wait(self):
        self.press("*")  # too late to withdraw

    async def conclude(self, ending):
        self.told.append((*ending.prompts, ending.code))
        return bool(self.offers) and self.offers.pop(0) == ending.offer

    async def ask_for_code(self):
        raise AssertionError("nobody came to withdraw")


class Submitter:
    """It stands for every submitter of a visit, and holds what counts at its end."""

    referral_code = "CODE"

    def __init__(self, advice=None, failure=None, confirmed=True):
        self.recordings, self.answers, self.training_consent = [], None, False
        self._advice, self._failure, self._confirmed = advice or Advice(), failure, confirmed

    async def submit(self, recordings, training_consent, answers, language):
        assert self.answers is None, "an earlier try still counts"
        self.training_consent = training_consent
        if self._failure:
            raise self._failure
        self.recordings = [(one.task, decode(one.audio, max_seconds=99)) for one in recordings]
        self.answers = answers
        return Submitted("CODE", self._confirmed)

    async def advice(self):
        return self._advice

    async def withdraw(self, code):
        self.recordings, self.answers = [], None
        return "erased"


def submitted(person, steps=(SPEECH,), questions=(), **options):
    submitter = Submitter(**options)
    script = Script(device="d", region="r", steps=steps, prompts=english(), questions=questions)
    asyncio.run(run_visit(person, script, lambda: submitter))
    assert "keep" not in person.told
    assert not submitter.training_consent
    return submitter


def visit(person, steps=(SPEECH,), **options):
    return submitted(person, steps, **options).recordings


def about_the_voice(outcome, cause=None):
    return Advice(recording=outcome, parts={"voice": PartAdvice(outcome=outcome, cause=cause)})


@pytest.mark.parametrize(("off_s", "seconds"), [(0.08, 36), (0.2, 45)])
def test_speech_is_counted_and_not_time(off_s, seconds):
    attempt = attempt_of(bursts(100, off_s=off_s))
    assert (attempt.finished, attempt.fault) == (True, None)
    assert attempt.seconds == pytest.approx(seconds, abs=0.1)


def test_each_fault_is_named_early(speech):
    noise = hiss(60) / 3000 * speech.std()
    for samples, fault in [
        (speech, None),
        (speech / 4 + 3000, None),  # a sound card's offset
        (speech + noise / 10, None),
        (0 * speech, "silent"),
        (speech / 1000, "silent"),
        (speech * 100.0, "clipped"),
        (speech + noise, "noisy"),
        (noise, "noisy"),
    ]:
        attempt = attempt_of(samples)
        assert (attempt.finished, attempt.fault, attempt.usable) == (True, fault, not fault)
        assert not fault or attempt.seconds < 30


@settings(max_examples=15)
@given(st.lists(st.integers(1, 20_000), min_size=1, max_size=8).filter(lambda s: sum(s) > 999))
def test_the_size_of_the_pieces_changes_nothing(sizes):
    pcm = bursts(1, on_s=5).tobytes()
    whole, pieces, start = attempt_of(bursts(1, on_s=5), VOWEL), RecordingAttempt(VOWEL, RATE_HZ), 0
    while start < len(pcm):
        for size in sizes:
            pieces.add(pcm[start : start + size])
            start += size
    assert (pieces.wav(), pieces.speech_s) == (whole.wav(), whole.speech_s)


def test_a_gap_keeps_its_time_and_lost_packets_hide_no_noise():
    attempt = RecordingAttempt(SPEECH, RATE_HZ)
    attempt.skip(20)  # from before the attempt
    for _ in range(20):
        attempt.add(hiss(0.2).tobytes())
        attempt.skip(0.1)
    assert attempt.fault == "noisy"
    assert np.array_equal(
        decode(attempt.wav(), max_seconds=9)[-4800:], np.pad(hiss(0.2), (0, 1600))
    )
    for _ in range(1000):
        attempt.skip(0.4)
    assert attempt.seconds < 61


def test_without_consent_nothing_is_recorded():
    person = Person(bursts(80), consents=False)
    assert not visit(person)
    assert person.told == [("declined", "symptoms", None)]


def test_attempts_at_speech_add_up_and_bad_ones_are_dropped():
    person = Person(bursts(50), hiss(9), bursts(50))
    [(_, first), (_, second)] = visit(person)
    assert np.array_equal(first, bursts(50)[: len(first)])
    assert len(second) / RATE_HZ == pytest.approx(20, abs=0.1)
    assert person.told[:3] == ["speech", "short speech", "noisy speech"]


def test_three_bad_tries_end_a_task():
    person = Person(*[0 * hiss(9)] * 4)
    assert not visit(person)
    ending = "voice_unusable", "silent", "nothing_kept", "symptoms", None
    assert person.told == ["speech", *["silent speech"] * 2, ending]


@pytest.mark.parametrize(("seconds", "kept"), [(8, 0), (12, 1)])
def test_a_hang_up_counts_after_enough_speech(seconds, kept):
    assert len(visit(Person(bursts(80)[: seconds * RATE_HZ]))) == kept


@pytest.mark.parametrize(
    ("trials", "held_s", "kept"), [(1, [2, 5], 1), (3, [5, 2, 5], 2), (1, [2, 2, 2], 1)]
)
def test_trials_of_a_vowel(trials, held_s, kept):
    person = Person(*(bursts(1, on_s=seconds) for seconds in held_s))
    assert len(visit(person, [VOWEL.model_copy(update={"trials": trials})])) == kept
    assert not person.sounds


def test_the_longest_visit_is_within_the_gateways_limits(screener):
    tasks = {"speech": 100, "sentence": 1, "vowel": 1, "cough": 1}
    model = screener.description.model_copy(update={"min_seconds": tasks, "asks": list(tasks)})
    steps = plan_steps([model], trials=3)
    steps[0] = steps[0].model_copy(update={"least_s": 5})
    recordings = visit(Person(*[bursts(100)] * 12), steps)
    assert len(recordings) == MAX_RECORDINGS
    assert 280 < sum(len(pcm) for _, pcm in recordings) / RATE_HZ <= MAX_SECONDS


def test_the_steps_are_what_the_models_ask_for(screener):
    def model(task, seconds):
        return screener.description.model_copy(
            update={
                "min_seconds": {task: seconds, "sentence": 1},
                "asks": [task],
                "enough_seconds": {},
            }
        )

    assert plan_steps([model("speech", 5)], 1) == [SPEECH]
    speech, cough = plan_steps([model("cough", 0.2), model("speech", 5), model("speech", 40)], 2)
    assert (speech.wanted_s, speech.least_s, speech.trials) == (50, 5, 1)
    assert (cough.task, cough.trials) == ("cough", 2)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"advice": about_the_voice("flagged")}, ("voice_flagged", "get_test", "symptoms", "CODE")),
        ({}, ("voice_received", "symptoms", "CODE")),
        ({"confirmed": False}, ("unconfirmed", "symptoms", "CODE")),
        ({"failure": UnavailableError("disk")}, ("failed", "symptoms", None)),
    ],
)
def test_everyone_is_told_to_act_on_symptoms(options, told):
    person = Person(bursts(80, off_s=0.2))
    visit(person, **options)
    assert person.told[-1] == told


def test_the_wording_neither_diagnoses_nor_clears():
    spoken = english().spoken
    assert not re.search(
        r"covid|you have (a|an|the) |clear|healthy|negative", " ".join(spoken.values()), re.I
    )
    assert "real test" in spoken["flagged"]
    assert "real test" in spoken["get_test"]


@pytest.mark.parametrize("sounds", [[None], [0 * hiss(9)] * 3], ids=["skipped", "unusable"])
def test_answers_count_without_a_recording(sounds):
    person = Person(*sounds, keys=["4", "", "21"])
    sent = submitted(person, questions=["age", "sex", "symptoms"])
    assert sent.answers == Answers(age_band="65+", symptoms=["fever", "cough"])
    assert not sent.recordings
    assert person.told[-1][-3:] == ("answers_received", "symptoms", "CODE")


@pytest.mark.parametrize(("on_a_telephone", "counts"), [(True, True), (False, False)])
def test_leaving_submits_only_on_a_telephone(on_a_telephone, counts):
    person = Person(bursts(80)[: 12 * RATE_HZ], None, keys=["0"])
    person.submits_on_leaving = on_a_telephone
    assert bool(submitted(person, [SPEECH, VOWEL], ["symptoms"]).answers) == counts


@pytest.mark.parametrize(("second", "kept"), [(bursts(80, off_s=0.2), 1), ("*", 0)])
def test_another_try_replaces_the_screening_and_a_cancel_erases_it(second, kept):
    person = Person(bursts(80), second, offers=["try_again"])
    assert len(visit(person, advice=about_the_voice("unusable", "not_a_voice"))) == kept
    assert person.told[1] == ("voice_unusable", "not_a_voice", "symptoms", "CODE")
    assert not person.sounds


def test_each_part_is_advised_by_its_own_trusted_models(screener):
    voice = screener.description
    cough = voice.model_copy(update={"min_seconds": {"cough": 1}, "asks": ["cough"]})
    answers = voice.model_copy(update={"min_seconds": {}, "asks": [], "takes_symptoms": True})
    fusion = voice.model_copy(update={"takes_symptoms": True})

    def told(*judged):
        advice = advise(
            [
                Judgement(model, [*model.asks, "symptoms"][0], model.verdict(*verdict), trusted)
                for model, trusted, *verdict in judged
            ]
        )
        return advice.recording, {k: one.cause or one.outcome for k, one in advice.parts.items()}

    assert told((answers, True, 99), (voice, True, -99), (cough, False, 99)) == (
        "not_flagged",
        {"answers": "flagged", "voice": "not_flagged", "cough": None},
    )
    assert told((fusion, True, 99)) == (None, {"whole": "flagged"})
    sneezes = None, "no cough: the sound is mostly noise, music or something else"
    assert told((cough, False, *sneezes), (voice, True, None, "silent")) == (
        "unusable",
        {"cough": "not_a_cough", "voice": "silent"},
    )


def test_real_voices_pass_the_check_for_other_sounds(corpora):
    step = Step(task="speech", wanted_s=12.5, least_s=3)
    paths = sorted(corpora.glob("pvqd/audio/*-speech.opus"))[::8]
    assert paths
    for path in paths:
        attempt = RecordingAttempt(step, RATE_HZ, needs_voice=True)
        attempt.add(read_audio(path).tobytes())
        assert attempt.fault != "not_a_voice"
