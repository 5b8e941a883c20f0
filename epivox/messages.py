"""The parts of epivox exchange these messages. `docs/wire-format.md` is the public contract."""

import base64
import hashlib
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Annotated, Any, Literal, Self, cast, get_args

import msgpack
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    Field,
    StrictBytes,
    StringConstraints,
    model_validator,
)

from epivox.errors import InputError, in_words, validate

WIRE_VERSION = 2
MAX_AGE = 120
MAX_RECORDINGS = 12
MAX_SECONDS = 300
"""This limits all of a screening's recordings together."""
MAX_UPLOAD_BYTES = 64 * 2**20
MAX_MESSAGE_BYTES = 10 * 2**20
"""A message of this size holds `MAX_SECONDS` of 16 kHz WAV."""
_COVID_COUGH_0_1 = "a083e719"

Task = Literal["speech", "sentence", "vowel", "cough"]
ModelInput = Literal[Task, "symptoms"]
"""A model is validated and counted by the task that it hears, or by the answers that it reads."""
Channel = Literal["kiosk", "browser", "telephone", "upload"]
Outcome = Literal["flagged", "not_flagged", "uncertain", "unusable"]
AgeBand = Literal["0-17", "18-39", "40-64", "65+"]
Sex = Literal["female", "male", "other"]
Symptom = Literal["fever", "cough", "sore_throat", "runny_nose", "short_of_breath", "loss_of_smell"]
SYMPTOMS: tuple[Symptom, ...] = get_args(Symptom)

Language = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$", max_length=35),
    in_words("must be a BCP 47 tag, such as en or es-MX"),
]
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
    """Return the key under which a screening is counted. Two devices may use the same id."""
    return hashlib.sha256(f"{device}/{screening_id}".encode()).hexdigest()[:32]


def referral_code(key: str) -> str:
    """Spell a key's first 60 bits as a code to read aloud.

    A kiosk can make the code offline, and it never changes.
    """
    letters = base64.b32encode(bytes.fromhex(key)).decode()
    return f"{letters[:4]}-{letters[4:8]}-{letters[8:12]}"


def read_referral_code(text: str) -> str:
    """Restore a code to the form in which it was given out, however someone typed it."""
    misheard = str.maketrans("018", "OIB")  # a code has none of these digits
    letters = re.sub(r"[\W_]", "", text).upper().translate(misheard)
    return f"{letters[:4]}-{letters[4:8]}-{letters[8:]}"


def age_band(years: int) -> AgeBand:
    """Return the band of an age in whole years. An error never shows the age."""
    if not 0 <= years <= MAX_AGE:
        raise InputError(f"an age must be whole years, from 0 to {MAX_AGE}")
    bands: tuple[AgeBand, ...] = get_args(AgeBand)
    return bands[bisect_right((18, 40, 65), years)]


def read_symptoms(text: str) -> list[Symptom] | None:
    """Read `none`, or a list of symptoms with commas. Blank text means that there is no answer."""
    parts = ("_".join(re.findall(r"[^\s_-]+", part)) for part in re.split("[,;]", text.lower()))
    names = {name for name in parts if name}
    if names == {"none"}:
        return []
    if "none" in names:
        raise InputError("none cannot be listed together with a symptom")
    if unknown := sorted(names.difference(SYMPTOMS)):
        choices = f"give none, or any of {', '.join(SYMPTOMS)}"
        raise InputError(f"{unknown[0][:40]!r} is not a symptom: {choices}")
    return _in_order(cast(set[Symptom], names)) or None


def write_symptoms(symptoms: str | Iterable[str]) -> str:
    """Write an answer as the text that `read_symptoms` reads, unless it is text already."""
    return symptoms if isinstance(symptoms, str) else ",".join(symptoms) or "none"


def _in_order(symptoms: Collection[Symptom]) -> list[Symptom]:
    return [symptom for symptom in SYMPTOMS if symptom in symptoms]


class Answers(BaseModel, frozen=True):
    """A person gave these answers. One that is None was skipped, or its question not asked."""

    age_band: AgeBand | None = None
    sex: Sex | None = None
    symptoms: Annotated[list[Symptom], AfterValidator(_in_order)] | None = None
    """An empty list means that the person has none of the symptoms."""


NO_ANSWERS = Answers()


class Recording(BaseModel, frozen=True):
    """A recording is one trial of one task, as an audio file."""

    task: Task
    audio: StrictBytes = Field(repr=False)


class Screening(BaseModel, frozen=True):
    """A screening is one person's visit. It travels as one message, and is counted once."""

    id: ScreeningId
    device: Name
    region: RegionCode
    channel: Channel
    recorded_at: AwareDatetime
    consent: Literal[True]
    recordings: list[Recording] = Field([], max_length=MAX_RECORDINGS)
    """There may be none if the person answered the question about symptoms."""
    answers: Answers = NO_ANSWERS
    language: Language | None = None
    """Consent was given in this language."""
    callers: list[Annotated[str, StringConstraints(max_length=64)]] = Field([], max_length=2)
    """These keyed hashes stand for a caller's number, newest first. A match marks a repeat."""
    training_consent: bool = False
    """The person also agreed that the recordings may be kept, to train models on."""
    accepted_at: AwareDatetime | None = None
    """A gateway accepted it at this time, from which the wait for its result is measured."""
    date_in_doubt: bool = False
    """The clock that dated it is suspect, so it is held until someone gives its real day."""

    @model_validator(mode="after")
    def _has_something_to_score(self) -> Self:
        if not self.recordings and self.answers.symptoms is None:
            raise ValueError("recordings: there must be one, unless the symptoms are given")
        return self

    @property
    def key(self) -> str:
        return screening_key(self.device, self.id)

    @property
    def tasks(self) -> list[Task]:
        return [recording.task for recording in self.recordings]

    def pack(self) -> bytes:
        fields = {"version": WIRE_VERSION, **self.model_dump()}
        return bytes(msgpack.packb(fields, default=datetime.isoformat))

    @classmethod
    def unpack(cls, message: bytes) -> Self:
        """Parse a message, or raise `InputError` if it is invalid. Unknown fields are ignored."""
        try:
            fields = msgpack.unpackb(message, timestamp=3, max_array_len=1024, max_map_len=1024)
        except (ValueError, OverflowError) as error:
            raise InputError("the message is not MessagePack") from error
        if not isinstance(fields, dict) or fields.get("version") not in (1, WIRE_VERSION):
            raise InputError(f"the message is not a map with version 1 or {WIRE_VERSION}")
        if fields["version"] == 1:  # its producer was free to use these names for anything
            fields |= {"answers": NO_ANSWERS, "language": None}
        return validate(cls, fields)


class Quality(BaseModel, frozen=True):
    """These measures say how well a recording was made."""

    level_dbfs: float
    snr_db: float
    clipped: float
    """This share of the loud samples sits at the peak."""
    bandwidth_hz: int


class Verdict(BaseModel, frozen=True):
    """A verdict is one model's answer. For an unusable screening it has a reason and no score."""

    model: str
    model_version: str
    outcome: Outcome
    score: float | None = None
    reason: str | None = None
    label: str | None = None
    """A model that has `classes` chose this one."""
    caution: str | None = None
    """This says how the screening differs from those that the model was validated on."""


class Validation(BaseModel, frozen=True):
    """A validation counts, by score bin, the recordings of people who were not in training."""

    task: ModelInput
    channel: Channel
    negatives: list[int]
    positives: list[int]
    unusable: int
    auc: float | None
    local: bool = False
    """It was made on this deployment's own people. No other validation gives a prevalence."""


class ModelDescription(BaseModel, frozen=True):
    """A description holds all that the gateway and the dashboards know of a model."""

    name: Name
    version: Name
    detects: str
    caveat: str
    min_seconds: dict[Task, float]
    """This maps each task that the model accepts to the least speech that it needs."""
    asks: list[Task]
    """A kiosk or a phone line should record these tasks for this model."""
    enough_seconds: dict[Task, float] = {}
    """More speech than this does not help the model, so a visit need not ask for it."""
    takes_symptoms: bool = False
    """It scores the answers about symptoms. If it scores nothing else, it accepts no task."""
    classes: list[str] = []
    """A model that chooses among named classes lists them here, the negative one first."""
    threshold: float
    bin_edges: list[float]
    """The edges rise. A score on an edge falls in the bin above; one on the threshold flags."""
    validation: list[Validation]
    experimental: bool = False
    """It advises nobody and opens no episode, except where a local validation shows it works."""

    @model_validator(mode="before")
    @classmethod
    def _from_release_0_1(cls, fields: Any) -> Any:
        """Fill in `local` and `experimental`, which 0.1.0 did not write to folders or stores.

        Its `lab recalibrate` added `+lab` to the version, and wrote its tables without an AUC.
        """
        if not isinstance(fields, dict):
            return fields
        trained, recalibrated, _ = str(fields.get("version")).partition("+lab")
        if recalibrated and isinstance(tables := fields.get("validation"), list):
            tables = [{"local": not t.get("auc")} | t if isinstance(t, dict) else t for t in tables]
            fields = fields | {"validation": tables}
        return {"experimental": trained == _COVID_COUGH_0_1} | fields

    @property
    def is_symptoms_only(self) -> bool:
        return self.takes_symptoms and not self.min_seconds

    def accepts(self, tasks: Iterable[Task]) -> bool:
        return any(task in self.min_seconds for task in tasks)

    def takes(self, tasks: Iterable[Task], answers: Answers) -> bool:
        """Return whether the model gives a verdict on a screening with these tasks and answers."""
        return answers.symptoms is not None if self.is_symptoms_only else self.accepts(tasks)

    def verdict(self, score: float | None = None, reason: str | None = None) -> Verdict:
        """Build the verdict for a score or, without a score, an `unusable` one with its reason."""
        outcome: Outcome = "unusable"
        if score is not None:
            outcome = "flagged" if score >= self.threshold else "not_flagged"
        return Verdict(
            model=self.name, model_version=self.version, outcome=outcome, score=score, reason=reason
        )

    def score_bin(self, score: float | None) -> int | None:
        return None if score is None else bisect_right(self.bin_edges, score)


def require_accepted_task(
    models: Collection[ModelDescription], tasks: Collection[Task], answers: Answers = NO_ANSWERS
) -> None:
    """Raise `InputError` if none of the models would score any of the tasks, or the answers."""
    if any(model.takes(tasks, answers) for model in models):
        return
    given: list[str] = [*sorted(set(tasks))]
    accepted: list[str] = [*sorted({task for model in models for task in model.min_seconds})]
    if any(model.is_symptoms_only for model in models):
        accepted.append("answers about symptoms")
    raise InputError(
        f"no model here takes {' or '.join(given) or 'answers without a recording'}, "
        f"only {' or '.join(accepted)}"
    )
