"""What the store holds. Changing a field here changes the stored format."""

from datetime import date, datetime
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from epivox.messages import Channel, Name, Quality, RegionCode, RegionName, Verdict

FORMAT_VERSION = 1

Role = Literal["device", "monitor", "viewer", "analyst", "admin"]


class Cell(NamedTuple):
    """Where a screening is counted. Days are ISO dates in the region's time zone."""

    day: str
    region: str
    arrived: str
    device: str
    channel: str
    model: str
    model_version: str
    task: str = "speech"
    hour: str = ""
    """As `2026-03-02T14:00+01:00`, for a screening recent enough to be counted by the hour."""


class Entry(BaseModel, frozen=True):
    """One model's verdict, and where it is counted."""

    verdict: Verdict
    cell: Cell
    score_bin: int | None
    class_index: int | None = None
    repeat: bool = False
    """The caller has already been counted this week, so this enters no rate."""


class Result(BaseModel, frozen=True):
    """The record of one screening."""

    status: Literal["pending", "done"]
    entries: list[Entry] = []
    shadow: list[Entry] = []
    """Of models on trial: counted, and not told to the person."""
    rejected: str | None = None
    quality: Quality | None = None
    held: datetime | None = None
    """The impossible time that it claims. Until someone gives the real day, it is not counted."""
    kept_until: date | None = None
    """Of recordings that are kept for training."""

    @property
    def counted(self) -> list[Entry]:
        return [] if self.held else [*self.entries, *self.shadow]


class Rejection(BaseModel, frozen=True):
    """A message that could not be processed. None of its audio is kept."""

    at: datetime
    reason: str
    device: str | None


class Withdrawal(BaseModel, frozen=True):
    """A person's wish that a screening be erased. It may come before the screening does."""

    regions: frozenset[str | None]
    """Those of the devices that asked. None stands for everywhere."""


class Presence(BaseModel, frozen=True):
    at: datetime


class Attempts(BaseModel, frozen=True):
    """The tries at one message that began and have not ended."""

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
    """A device's latest word on itself."""

    at: datetime
    version: str
    backlog: int
    level_dbfs: float | None
    """None while it has no microphone."""
    capture: dict[str, str] = {}
    """How it records, such as a browser's audio settings."""


class Grant(BaseModel, frozen=True):
    """Whose a token is."""

    name: Name
    role: Role
