"""The intake checks a screening and queues it, whichever way it came in."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import BinaryIO, NamedTuple

from anyio import CapacityLimiter
from pydantic import AwareDatetime, BaseModel, Field

from epivox.epi.accuracy import is_trusted
from epivox.errors import BusyError, InputError
from epivox.messages import (
    Channel,
    Outcome,
    Recording,
    RegionCode,
    Screening,
    ScreeningId,
    Task,
    Verdict,
    require_accepted_task,
    screening_key,
)
from epivox.store import Store
from epivox.store.records import Device, Result
from epivox.streams.gateway.decoder import Decoders
from epivox.streams.gateway.limits import Capacity, RateLimiter
from epivox.streams.queues import Queue
from epivox.streams.visit.script import ENGLISH, Prompts, Script, plan_steps, read_prompts
from epivox.surveillance.models import live_models, read_catalogue
from epivox.surveillance.results import clear_rejection, is_accepted, note_accepted

_UPLOADS_AT_ONCE_BYTES = 256 * 2**20
_MOST_URGENT_FIRST: tuple[Outcome, ...] = ("flagged", "uncertain", "not_flagged", "unusable")


class ScreeningFields(BaseModel, frozen=True, extra="forbid"):
    """These fields are what a device says about a screening, besides its audio."""

    consent: bool = False
    training_consent: bool = False
    id: ScreeningId = Field(default_factory=lambda: secrets.token_hex(16))
    recorded_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    channel: Channel | None = None
    region: RegionCode | None = None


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
    prompts: Prompts = field(default_factory=lambda: read_prompts(ENGLISH))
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
        self.upload_bytes = Capacity(_UPLOADS_AT_ONCE_BYTES, "too many uploads are under way")

    def device(self, name: str) -> Device:
        if device := self.store.devices.get(name):
            return device
        raise InputError("the device is not registered")

    def script(self, device: Device) -> Script:
        steps = plan_steps(live_models(read_catalogue(self.store)), self.trials)
        if not steps:
            raise BusyError("no worker has published a model yet")
        return Script(
            device=device.name,
            region=device.region,
            steps=steps,
            prompts=self.prompts,
            ask_to_keep=self.ask_to_keep,
        )

    def accept(
        self,
        device: Device,
        fields: ScreeningFields,
        uploads: Sequence[Upload],
        callers: Sequence[str] = (),
    ) -> None:
        """Check, decode and queue a screening, and return once it is durable."""
        if not fields.consent:
            raise InputError("consent must be true; nothing was kept")
        key, now = screening_key(device.name, fields.id), datetime.now(UTC)
        if is_accepted(self.store, key):
            return
        if models := live_models(read_catalogue(self.store)):  # none until a worker has started
            require_accepted_task(models, [upload.task for upload in uploads])

        # Only the samples travel on: no file name, tags or video.
        files = self.decoders.to_wav([(upload.name, upload.file.read()) for upload in uploads])
        recordings = [
            Recording(task=upload.task, audio=file)
            for upload, file in zip(uploads, files, strict=True)
        ]
        clear_rejection(self.store, key)
        self.queue.put(
            Screening(
                id=fields.id,
                device=device.name,
                region=fields.region or device.region,
                channel=fields.channel or device.channel,
                recorded_at=fields.recorded_at,
                consent=True,
                recordings=recordings,
                callers=list(callers),
                training_consent=fields.training_consent,
                accepted_at=now,
            )
        )
        note_accepted(self.store, key, device.name, now)  # last, so that "pending" means durable

    def verdicts(self, result: Result) -> list[Verdict]:
        """Return the verdicts that the device may read."""
        return [entry.verdict for entry in result.entries] if self.individual_results else []

    def advice(self, result: Result) -> Outcome | None:
        """Return what to tell the person: the most urgent outcome of the models trusted to."""
        if not (self.individual_results and result.entries):
            return None
        models = {one.version: one.description for one in read_catalogue(self.store).models}
        outcomes = {
            entry.verdict.outcome
            for entry in result.entries
            if (model := models.get(entry.cell.version)) and is_trusted(model, *entry.cell.stratum)
        }
        return next((one for one in _MOST_URGENT_FIRST if one in outcomes), None)
