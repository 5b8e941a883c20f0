"""These are the documents that the store holds. Changing a field changes the stored format."""

from datetime import date, datetime
from typing import Annotated, Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, HttpUrl

from epivox.messages import (
    Channel,
    ModelDescription,
    Name,
    Quality,
    RegionCode,
    RegionName,
    Verdict,
)
from epivox.store.cell_key import CellKey

Role = Literal["device", "monitor", "viewer", "analyst", "admin"]
SignalKind = Literal["alert", "watch", "fault", "silent"]
Level = Literal["alert", "watch", "fault", "usual", "learning", "experimental", "no_data"]
"""The most urgent level comes first."""
EventKind = Literal["counted", "withdrawn", "token revoked", "webhook removed"]
ModelState = Literal["live", "shadow", "retired"]
Version = tuple[str, str]
"""A model is known by its name and its version."""


class Entry(BaseModel, frozen=True):
    """An entry holds one model's verdict, and says where it is counted."""

    verdict: Verdict
    cell: CellKey
    score_bin: int | None
    class_index: int | None = None
    repeat: bool = False
    """The caller or the very sound has been counted lately, so this enters no rate."""


class Result(BaseModel, frozen=True):
    """A result is the record of one screening."""

    entries: list[Entry] = []
    shadow: list[Entry] = []
    """The verdicts of models on trial are counted, but are not told to the person."""
    rejected: str | None = None
    quality: Quality | None = None
    held: datetime | None = None
    """It claims this impossible time, and is not counted until someone gives the real day."""
    kept_until: date | None = None
    """Its recordings are kept for training until this day."""
    sounds: list[str] = []
    """These keyed digests of its audio keep copies from counting, until it is taken back."""
    language: str | None = Field(None, exclude_if=lambda language: language is None)
    """Consent was given in this language."""

    @property
    def counted(self) -> list[Entry]:
        return [] if self.held else [*self.entries, *self.shadow]


class Pending(BaseModel, frozen=True):
    """A gateway has taken a screening, which no worker has finished yet."""

    device: str | None
    at: datetime
    place: str | None = None
    """The queue has confirmed that it holds the screening there."""


class Loss(BaseModel, frozen=True):
    """A screening was accepted, and is neither counted nor in the queue.

    A loss without a referral code stands for screenings that cannot be named.
    """

    reason: str
    at: datetime
    """The screening was accepted or counted at this time, or else the loss was noticed."""
    referral_code: str | None = None
    device: str | None = None


class Event(BaseModel, frozen=True):
    """An event is something that a store must not forget by going back in time."""

    kind: EventKind
    key: str
    """This is a screening's key, a referral code, or the hash of a token or a secret."""
    at: datetime
    device: str | None = None
    region: str | None = None
    """A withdrawal reaches only this region. None stands for everywhere."""


class Bookmark(BaseModel, frozen=True):
    """The store is known to hold every event up to this page of the journal."""

    position: int = 0
    page: str | None = None


class ClockState(BaseModel, frozen=True):
    seen: datetime | None = None
    skipped_s: float = 0
    """This is the sum of the jumps that a person has confirmed."""
    jumped_to: datetime | None = None
    """A machine's clock said this when the present jump was first noticed."""


class Caller(BaseModel, frozen=True):
    """A caller was counted on this day, as one of a group that hides which screening it was."""

    day: date
    group: str = ""
    withdrawals: int = 0
    """By then, this many of the group's calls had been withdrawn."""


class Rejection(BaseModel, frozen=True):
    """A rejection tells of a message that could not be processed. None of its audio is kept."""

    at: datetime
    reason: str
    device: str | None


class Withdrawal(BaseModel, frozen=True):
    """A person has asked that a screening be erased, perhaps before it has arrived."""

    regions: frozenset[str | None]
    """These are the regions of the devices that asked. None stands for everywhere."""


class Presence(BaseModel, frozen=True):
    at: datetime


class Stall(BaseModel, frozen=True):
    """A worker cannot go on, for this reason."""

    at: datetime
    fact: str
    remedy: str


class Attempts(BaseModel, frozen=True):
    """These attempts to score one message began and have not ended."""

    ids: frozenset[str]


class Region(BaseModel, frozen=True):
    code: RegionCode
    timezone: ZoneInfo
    name: RegionName | None = None
    parent: RegionCode | None = None


class Device(BaseModel, frozen=True):
    name: Name
    region: RegionCode
    channel: Channel


class Heartbeat(BaseModel, frozen=True):
    """A heartbeat is a device's latest report on itself."""

    at: datetime
    version: str
    backlog: int
    level_dbfs: float | None
    """It is None while the device has no microphone."""
    capture: dict[str, str] = {}
    """This says how the device records, such as with which audio settings of a browser."""
    empty_at: datetime | None = None
    """At this time it last reported that no screening waited."""


class Grant(BaseModel, frozen=True):
    """A grant says who holds a token, and in which role."""

    name: Name
    role: Role


_Point = Annotated[list[Annotated[float, Field(ge=-360, le=360)]], Field(min_length=2)]


class Outline(BaseModel, frozen=True):
    rings: list[list[_Point]]
    """Each point is a longitude and a latitude."""


class Call(BaseModel, frozen=True):
    """This is all that is known of a call. The telephone numbers are not part of it."""

    device: Device
    region: str | None
    callers: list[str]
    at: float


class Exclusion(BaseModel, frozen=True):
    """A device's screenings from `first` to `last` are left out of the figures."""

    device: str
    region: str
    first: date
    last: date | None
    by: str
    made: date
    undone: date | None = None


class ExclusionHistory(BaseModel, frozen=True):
    exclusions: list[Exclusion] = []


class CatalogueEntry(BaseModel, frozen=True):
    """A model version has run here, and is in service unless it is retired."""

    description: ModelDescription
    shadow: bool = False
    """A model in shadow is counted, but answers nobody and raises no alert."""
    retired_at: datetime | None = None
    stays_retired: bool = False
    """It was retired by a person or replaced, and not merely left out of a statement."""

    @property
    def version(self) -> Version:
        return self.description.name, self.description.version

    @property
    def state(self) -> ModelState:
        return "retired" if self.retired_at else "shadow" if self.shadow else "live"


class Catalogue(BaseModel, frozen=True):
    models: list[CatalogueEntry] = []
    stated: list[tuple[Version, bool]] | None = None
    """The latest whole statement of what is in service named these, in shadow or not."""


class ModelFiles(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """A model's files are kept by their paths within its folder, so any worker can load it."""

    files: dict[str, bytes]


class Signal(BaseModel, frozen=True):
    """A signal is what the detector finds in the counts as they stand."""

    kind: SignalKind
    region: str
    region_name: str | None = None
    model: str | None = None
    model_version: str | None = None
    detects: str | None = None
    device: str | None = None
    onset: date
    """The evidence began to mount on this day."""
    found: date
    """The data of this day raised the signal."""
    ended: date | None = None


class Note(BaseModel, frozen=True):
    by: str
    at: datetime
    text: str


class Episode(Signal, frozen=True):
    """An episode is a signal that was raised, with what people have done about it."""

    id: str
    state: Literal["open", "resolved", "retracted"]
    opened_at: datetime
    announced: bool = False
    """This says whether webhooks were told that it opened."""
    revision: int = 0
    """Its state has changed this many times."""
    acknowledged_by: str | None = None
    muted_until: date | None = None
    """Until then, no webhook tells of this signal in this region, in any episode."""
    notes: list[Note] = []


class EpisodeLog(BaseModel, frozen=True):
    episodes: list[Episode] = []


class RegionStatus(NamedTuple):
    """This is what the latest detection pass found in one region, under one model version."""

    level: Level
    strength: float
    detectable: float | None
    devices: int
    new: bool = False
    """The region's own screenings began today."""


class RegionStatuses(BaseModel, frozen=True):
    regions: dict[str, RegionStatus] = {}


class Pass(BaseModel, frozen=True):
    at: datetime
    seconds: float
    false_watches_per_year: float


class RunningPass(BaseModel, frozen=True):
    id: str
    worker: str


class PassMemory(BaseModel, frozen=True):
    """The next pass tells from this which regions it may skip."""

    digests: dict[str, str] = {}
    """Each region has a digest of all that its findings depend on, apart from its counts."""
    silent: dict[str, str] = {}
    """Each device that is silent is listed with its own region."""


class Address(BaseModel, frozen=True, extra="forbid"):
    url: HttpUrl
    kinds: list[SignalKind] = Field(list(get_args(SignalKind)), min_length=1)


class Webhook(Address, frozen=True):
    id: str
    secret: str


class Delivery(BaseModel, frozen=True):
    """A delivery is a message that waits to be sent to a webhook."""

    webhook: str
    id: str
    episode: str
    body: str
    made: float
    due: float = 0
    tries: int = 0
    error: str | None = None


class Offsets(BaseModel, frozen=True):
    """Below these offsets of a topic's partitions, every message was scored or reported lost."""

    offsets: dict[int, int]
    topic_id: str | None = None


class Loading(BaseModel, frozen=True):
    """This says how far a restore or a migration has come."""

    source: str
    steps: int = 0
    done: bool = False
