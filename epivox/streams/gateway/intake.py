"""The intake checks a screening and queues it, whichever way it came in."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import BinaryIO, NamedTuple

from anyio import CapacityLimiter
from pydantic import AwareDatetime, BaseModel, Field

from epivox.errors import BusyError, InputError
from epivox.messages import (
    Channel,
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
from epivox.store.base import Change, Expect
from epivox.store.records import Device, Presence, Result
from epivox.streams.gateway.decoder import Decoders
from epivox.streams.gateway.limits import Capacity, RateLimiter
from epivox.streams.queues import Queue
from epivox.streams.visit.script import ENGLISH, Prompts, Script, plan_steps, read_prompts

_UPLOADS_AT_ONCE_BYTES = 256 * 2**20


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
        steps = plan_steps(self.store.models.all().values(), self.trials)
        if not steps:
            raise BusyError("no worker has published a model yet")
        return Script(
            device=device.name,
            region=device.region,
            steps=steps,
            prompts=self.prompts,
            ask_to_keep=self.ask_to_keep,
        )

    def has(self, key: str) -> bool:
        """Return whether sending this screening again would change nothing."""
        earlier = self.store.results.get(key)
        return bool(earlier and not earlier.rejected) or self.store.is_recorded(key)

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
        if self.has(key):
            return
        if models := self.store.models.all().values():  # there are none until a worker has started
            require_accepted_task(models, [upload.task for upload in uploads])

        # Only the samples travel on: no file name, tags or video.
        files = self.decoders.to_wav([(upload.name, upload.file.read()) for upload in uploads])
        recordings = [
            Recording(task=upload.task, audio=file)
            for upload, file in zip(uploads, files, strict=True)
        ]
        if (earlier := self.store.results.get(key)) and earlier.rejected:
            self.store.results.delete(key)  # a rejected screening may be sent again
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
        # "pending" is written last, so that it always means durable. It must not replace the
        # "done" that a quick worker may have written already.
        pending = self.store.results.putting(key, Result(status="pending"))
        heard = self.store.sendings.putting(device.name, Presence(at=now))
        if not self.store.commit(Change([pending, heard], expects=[Expect("result", key, None)])):
            self.store.commit(Change([heard]))

    def verdicts(self, result: Result) -> list[Verdict]:
        """Return the verdicts that the person may be told."""
        return [entry.verdict for entry in result.entries] if self.individual_results else []
