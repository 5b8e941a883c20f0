"""What the parts of epivox say to each other. `docs/wire-format.md` is the public contract."""

import base64
import hashlib
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Annotated, Literal, Self

import msgpack
from pydantic import (
    AwareDatetime,
    BaseModel,
    Field,
    StrictBytes,
    StringConstraints,
)

from epivox.errors import InputError, in_words, validate

WIRE_VERSION = 1
MAX_RECORDINGS = 12
MAX_SECONDS = 300
"""Of all of a screening's recordings together."""
MAX_UPLOAD_BYTES = 64 * 2**20
MAX_MESSAGE_BYTES = 10 * 2**20
"""Holds `MAX_SECONDS` of 16 kHz WAV."""

Task = Literal["speech", "sentence", "vowel", "cough"]
Channel = Literal["kiosk", "browser", "telephone", "upload"]
Outcome = Literal["flagged", "not_flagged", "uncertain", "unusable"]


ScreeningId = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z0-9][\w.:-]*$", max_length=128),
    in_words("must start with a letter or a digit, and hold only those and _ . : -"),
]
RegionCode = Annotated[
    str,
    StringConstraints(pattern=r"^\w[\w.-]*$", max_length=64),
    in_words("must start with a letter or a digit, and hold only those and _ . -"),
]
# Soft hyphens, joiners and direction marks are invisible, but are part of how words are spelled.
_PRINTABLE = r"^[\P{C}\u00ad\u200c-\u200f]+$"
_ONE_LINE = in_words("must be one line of text, without control characters")
Name = Annotated[
    str, StringConstraints(pattern=r"^\P{C}+$", max_length=64, strip_whitespace=True), _ONE_LINE
]
RegionName = Annotated[
    str, StringConstraints(pattern=_PRINTABLE, max_length=200, strip_whitespace=True), _ONE_LINE
]


def screening_key(device: str, screening_id: str) -> str:
    """What a screening is counted under. Two devices may use the same id."""
    return hashlib.sha256(f"{device}/{screening_id}".encode()).hexdigest()[:32]


def referral_code(key: str) -> str:
    """The key's first 60 bits, to read aloud. It needs no server, so it never changes."""
    letters = base64.b32encode(bytes.fromhex(key)).decode()
    return f"{letters[:4]}-{letters[4:8]}-{letters[8:12]}"


def read_referral_code(text: str) -> str:
    """A code as it was given out, from however someone typed it."""
    misheard = str.maketrans("018", "OIB")  # a code has none of these digits
    letters = re.sub(r"[\W_]", "", text).upper().translate(misheard)
    return f"{letters[:4]}-{letters[4:8]}-{letters[8:]}"


class Recording(BaseModel, frozen=True):
    """One trial of one task, as an audio file."""

    task: Task
    audio: StrictBytes = Field(repr=False)


class Screening(BaseModel, frozen=True):
    """One person's visit: one message, and the unit that is counted."""

    id: ScreeningId
    device: Name
    region: RegionCode
    channel: Channel
    recorded_at: AwareDatetime
    consent: Literal[True]
    recordings: list[Recording] = Field(min_length=1, max_length=MAX_RECORDINGS)
    callers: list[Annotated[str, StringConstraints(max_length=64)]] = Field([], max_length=2)
    """Keyed tokens for a caller's number, newest first. Any shared token marks a repeat caller."""
    training_consent: bool = False
    """The person also agreed that the recordings may be kept, to train models on."""
    accepted_at: AwareDatetime | None = None
    """When a gateway took it. The time to its result is measured from here."""

    @property
    def key(self) -> str:
        return screening_key(self.device, self.id)

    def pack(self) -> bytes:
        fields = {"version": WIRE_VERSION, **self.model_dump()}
        return bytes(msgpack.packb(fields, default=datetime.isoformat))

    @classmethod
    def unpack(cls, message: bytes) -> Self:
        """Raise `InputError` for anything but a valid message. Unknown fields are ignored."""
        try:
            fields = msgpack.unpackb(message, timestamp=3, max_array_len=1024, max_map_len=1024)
        except (ValueError, OverflowError) as error:
            raise InputError("the message is not MessagePack") from error
        if not isinstance(fields, dict) or fields.get("version") != WIRE_VERSION:
            raise InputError(f"the message is not a map with version {WIRE_VERSION}")
        return validate(cls, fields)


class Quality(BaseModel, frozen=True):
    """How well a recording was made."""

    level_dbfs: float
    snr_db: float
    clipped: float
    """The share of the loud samples that sit at the peak."""
    bandwidth_hz: int


class Verdict(BaseModel, frozen=True):
    """One model's answer. An unusable screening has a reason and no score."""

    model: str
    model_version: str
    outcome: Outcome
    score: float | None = None
    reason: str | None = None
    label: str | None = None
    """The class chosen by a model that has `classes`."""
    caution: str | None = None
    """How this screening differs from those that the model was validated on."""


class Validation(BaseModel, frozen=True):
    """How recordings of people outside training fell into the score bins."""

    task: Task
    channel: Channel
    negatives: list[int]
    positives: list[int]
    unusable: int
    auc: float | None


class ModelDescription(BaseModel, frozen=True):
    """All that the gateway and the dashboards know of a model."""

    name: Name
    version: Name
    detects: str
    caveat: str
    min_seconds: dict[Task, float]
    """The tasks that the model accepts, and the least speech that it needs for each."""
    asks: list[Task]
    """The tasks that a kiosk or a phone line should record for this model."""
    classes: list[str] = []
    """Of a model that chooses among named classes, the negative one first."""
    threshold: float
    bin_edges: list[float]
    """Rising. A score on an edge belongs to the bin above, as one on the threshold is flagged."""
    validation: list[Validation]

    def accepts(self, tasks: Iterable[Task]) -> bool:
        return any(task in self.min_seconds for task in tasks)

    def verdict(self, score: float | None = None, reason: str | None = None) -> Verdict:
        """The verdict for a score or, without one, `unusable` for a reason."""
        outcome: Outcome = "unusable"
        if score is not None:
            outcome = "flagged" if score >= self.threshold else "not_flagged"
        return Verdict(
            model=self.name, model_version=self.version, outcome=outcome, score=score, reason=reason
        )

    def score_bin(self, score: float | None) -> int | None:
        return None if score is None else bisect_right(self.bin_edges, score)


def require_accepted_task(models: Collection[ModelDescription], tasks: Collection[Task]) -> None:
    """Raise `InputError` if none of the models would score any of the tasks."""
    if not any(model.accepts(tasks) for model in models):
        accepted = sorted({task for model in models for task in model.min_seconds})
        raise InputError(
            f"no model here takes {' or '.join(sorted(set(tasks)))}, only {' or '.join(accepted)}"
        )
