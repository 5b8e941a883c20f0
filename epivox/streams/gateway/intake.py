"""The intake checks a screening and queues it, whichever way it came in."""

import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import BinaryIO, Literal, NamedTuple

from anyio import CapacityLimiter
from pydantic import AwareDatetime, Field

from epivox.epi.accuracy import is_trusted
from epivox.errors import BusyError, InputError, UnavailableError, UnconfirmedError
from epivox.messages import (
    Channel,
    Language,
    Recording,
    RegionCode,
    Screening,
    ScreeningId,
    Task,
    Verdict,
    referral_code,
    require_accepted_task,
    screening_key,
)
from epivox.store import Store
from epivox.store.records import Device, Pending, Presence, Result
from epivox.streams.gateway.answer_fields import AnswerFields
from epivox.streams.gateway.dating import date_screening
from epivox.streams.gateway.decoder import Decoders
from epivox.streams.gateway.limits import Capacity, RateLimiter, UploadRoom
from epivox.streams.queues import Queue
from epivox.streams.visit.advice import Advice, Judgement, advise
from epivox.streams.visit.prompts import Prompts, english
from epivox.streams.visit.questions import QUESTIONS, QuestionName
from epivox.streams.visit.script import PATIENCE_S, Script, plan_steps
from epivox.surveillance.losses import note_place
from epivox.surveillance.models import live_models, read_catalogue


class ScreeningFields(AnswerFields, frozen=True, extra="forbid"):
    """These fields are what a device says about a screening, besides its audio."""

    consent: bool = False
    training_consent: bool = False
    id: ScreeningId = Field(default_factory=lambda: secrets.token_hex(16))
    recorded_at: AwareDatetime | None = None
    channel: Channel | None = None
    region: RegionCode | None = None
    language: Language | None = None


class Upload(NamedTuple):
    task: Task
    name: str
    file: BinaryIO


@dataclass
class Intake:
    """The intake holds the state and the rules that all of a gateway's routes share.

    Its methods block on the store or the queue, so call them in a thread. They may raise
    `InputError` or `UnavailableError`.
    """

    store: Store
    queue: Queue
    languages: Sequence[Prompts] = field(default_factory=lambda: [english()])
    questions: Collection[QuestionName] = tuple(QUESTIONS)
    patience_s: float = PATIENCE_S
    trials: int = 1
    individual_results: bool = True
    ask_to_keep: bool = False
    max_calls: int = 200
    writes_per_minute: int = 6000
    decoders: Decoders = field(default_factory=Decoders, init=False)
    accept_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(8), init=False)
    """This limits the threads that run `accept`, and so the copies of uploads in memory."""

    def __post_init__(self) -> None:
        self.rate_limiter = RateLimiter(self.writes_per_minute)
        # Live visits are limited, because one too many would spoil the sound of all the others.
        self.lines = Capacity(self.max_calls, f"all {self.max_calls} lines are busy")
        self.upload_room = UploadRoom()

    def device(self, name: str) -> Device:
        if device := self.store.devices.get(name):
            return device
        raise InputError("the device is not registered")

    def script(self, device: Device) -> Script:
        models = live_models(read_catalogue(self.store))
        steps = plan_steps(models, self.trials)
        questions = [name for name in QUESTIONS if name in self.questions]
        if not any(model.takes_symptoms for model in models):
            questions = [name for name in questions if name != "symptoms"]
        if not (steps or "symptoms" in questions):
            raise BusyError("no worker has published a model yet")
        return Script(
            device=device.name,
            region=device.region,
            steps=steps,
            prompts=self.languages[0],
            other_languages=list(self.languages[1:]),
            questions=questions,
            answers_suffice=any(model.is_symptoms_only for model in models),
            patience_s=self.patience_s,
            ask_to_keep=self.ask_to_keep,
        )

    def accept(
        self,
        device: Device,
        fields: ScreeningFields,
        uploads: Sequence[Upload],
        callers: Sequence[str] = (),
        sender_lag: timedelta = timedelta(),
    ) -> None:
        """Check, decode and queue a screening, and return once it is durable.

        After `UnconfirmedError` it may count, and after any other error nothing is kept.
        `sender_lag` says how far the sender's clock is behind this machine's.
        """
        if not fields.consent:
            raise InputError("consent must be true; nothing was kept")
        if not uploads and fields.symptoms is None:
            raise InputError("there is no recording, and no answer about symptoms")
        key, now = screening_key(device.name, fields.id), self.store.clock.now()
        if self.store.is_marked(key):
            return
        if models := live_models(read_catalogue(self.store)):  # none until a worker has started
            require_accepted_task(models, [upload.task for upload in uploads], fields.answers)

        # Only the samples travel on: no file name, tags or video.
        files = self.decoders.to_wav([(upload.name, upload.file.read()) for upload in uploads])
        recordings = [
            Recording(task=upload.task, audio=file)
            for upload, file in zip(uploads, files, strict=True)
        ]
        dated = date_screening(self.store, device, fields.channel, fields.recorded_at, sender_lag)
        self._queue(
            Screening(
                id=fields.id,
                device=device.name,
                region=fields.region or device.region,
                channel=fields.channel or device.channel,
                recorded_at=dated.recorded_at,
                date_in_doubt=dated.in_doubt,
                consent=True,
                recordings=recordings,
                answers=fields.answers,
                language=fields.language,
                callers=list(callers),
                training_consent=fields.training_consent,
                accepted_at=now,
            )
        )

    def result(self, key: str) -> Result | Literal["pending"] | None:
        """Return how a screening stands. One that was lost reads as rejected, with the cause."""
        pending = self.store.pending.get(key)  # first, since a worker may finish it meanwhile
        result = self.store.results.get(key)
        if result and (not pending or self.store.is_marked(key)):
            return result
        if pending:
            return "pending"
        loss = self.store.losses.get(referral_code(key))
        return Result(rejected=f"it was lost, so send it again: {loss.reason}") if loss else None

    def has(self, key: str) -> bool:
        """Return whether a screening is counted, or is still in the queue."""
        pending = self.store.pending.get(key)
        queued = pending and pending.place and not self.queue.missing([pending.place])
        return bool(queued) or self.store.is_marked(key)

    def _queue(self, screening: Screening) -> None:
        """Note the screening as pending first. Then a refusal keeps nothing, and a loss shows."""
        store, key, now = self.store, screening.key, self.store.clock.now()
        earlier, mine = store.pending.get(key), Pending(device=screening.device, at=now)
        heard = store.sendings.change_to_put(screening.device, Presence(at=now))
        store.commit(store.pending.change_to_put(key, mine) + heard)
        try:
            place = self.queue.put(screening)
        except UnavailableError as error:
            if not isinstance(error, UnconfirmedError):
                undo = store.pending.change_to_set(key, earlier) + store.pending.equals(key, mine)
                store.commit(undo)
            raise
        with suppress(UnavailableError):  # it is kept, and must be answered as kept
            note_place(store, key, place)

    def verdicts(self, result: Result) -> list[Verdict]:
        """Return the verdicts that the device may read."""
        return [entry.verdict for entry in result.entries] if self.individual_results else []

    def advice_by_part(self, result: Result) -> Advice:
        """Return what to tell the person about their voice, their cough and their answers."""
        if not (self.individual_results and result.entries):
            return Advice()
        models = {one.version: one.description for one in read_catalogue(self.store).models}
        return advise(
            [
                Judgement(model, one.cell.task, one.verdict, is_trusted(model, *one.cell.stratum))
                for one in result.entries
                if (model := models.get(one.cell.version))
            ]
        )
