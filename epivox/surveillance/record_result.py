"""This module decides in which cells a scored screening is counted, and records it there."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from epivox.epi.syndromes import syndrome_class
from epivox.messages import ModelDescription, ModelInput, Quality, Screening, Verdict
from epivox.store import Change, Store
from epivox.store.cell_key import CellKey
from epivox.store.records import Entry, Result
from epivox.surveillance.ageing import HOURS_KEPT_DAYS
from epivox.surveillance.quarantine import is_possible
from epivox.surveillance.regions import region_named
from epivox.surveillance.repeats import change_to_note_sound, is_copy, keyed_digest, note_caller
from epivox.surveillance.results import record


class ModelVerdict(NamedTuple):
    model: ModelDescription
    verdict: Verdict
    shadow: bool = False
    sound: bytes | None = None
    """This is a hash of the samples that the model heard, if it heard any."""


def record_result(
    store: Store,
    screening: Screening,
    verdicts: Sequence[ModelVerdict],
    quality: Quality | None,
    now: datetime,
    kept_until: date | None = None,
    also: Change | None = None,
) -> None:
    """Return once it is recorded, by this call or another. `also` must expect nothing."""
    region, possible = region_named(store, screening.region), is_possible(screening, now)
    moment = (screening.recorded_at if possible else now).astimezone(region.timezone)
    hour = moment.replace(minute=0).isoformat(timespec="minutes")
    place = {
        "day": moment.date().isoformat(),
        "hour": hour if now - moment < timedelta(days=HOURS_KEPT_DAYS) else "",
        "arrived": now.astimezone(region.timezone).date().isoformat(),
        "region": region.code,
        "device": screening.device,
        "channel": screening.channel,
        "age": screening.answers.age_band or "unknown",
        "sex": screening.answers.sex or "unknown",
    }
    digests = [
        keyed_digest(store, verdict, sound) if sound and verdict.outcome != "unusable" else None
        for _, verdict, _, sound in verdicts
    ]
    while True:  # again if another worker has just counted the same caller or sound
        entries: dict[bool, list[Entry]] = {False: [], True: []}
        notes, sounds = Change(), []
        copies = {digest for digest in digests if digest and is_copy(store, digest)}
        for (model, verdict, shadow, _), digest in zip(verdicts, digests, strict=True):
            repeat, noted = note_caller(store, screening, verdict, moment.date())
            if not repeat and verdict.outcome != "unusable":
                # Many people give the same answers, so only the sound can show a copy.
                repeat = bool(copies) if model.is_symptoms_only else digest in copies
                if not repeat:
                    notes += noted
                    sounds += [digest] if digest else []
            entries[shadow].append(_entry(screening, model, verdict, place, repeat))
        notes += Change.join(change_to_note_sound(store, digest) for digest in sounds)
        result = Result(
            entries=entries[False],
            shadow=entries[True],
            quality=quality,
            held=None if possible else screening.recorded_at,
            kept_until=kept_until,
            sounds=sounds,
            language=screening.language,
        )
        record(store, screening.key, result, notes + (also or Change()))
        if not notes or store.is_marked(screening.key):
            return


def _entry(
    screening: Screening,
    model: ModelDescription,
    verdict: Verdict,
    place: dict[str, str],
    repeat: bool,
) -> Entry:
    validated = {table.task for table in model.validation if table.channel == screening.channel}
    task = _task(screening, model, validated)
    if task not in validated and verdict.outcome != "unusable" and not verdict.caution:
        caution = f"the model was not validated on {task} from the channel {screening.channel}"
        verdict = verdict.model_copy(update={"caution": caution})
    return Entry(
        verdict=verdict,
        cell=CellKey(**place, model=verdict.model, model_version=verdict.model_version, task=task),
        score_bin=model.score_bin(verdict.score),
        class_index=_class_index(screening, model, verdict),
        repeat=repeat,
    )


def _class_index(screening: Screening, model: ModelDescription, verdict: Verdict) -> int | None:
    """Return the class to count in. A symptoms model's cells count the syndromes there."""
    if model.is_symptoms_only:
        return syndrome_class(screening.answers.symptoms or ())
    classified = verdict.label in model.classes and verdict.outcome != "uncertain"
    return model.classes.index(str(verdict.label)) if classified else None


def _task(screening: Screening, model: ModelDescription, validated: set[ModelInput]) -> ModelInput:
    """Choose, of the tasks that the model heard, the one whose validation applies."""
    if model.is_symptoms_only:
        return "symptoms"
    sent = set(screening.tasks)
    heard = [task for task in (*model.asks, *model.min_seconds) if task in sent]
    return min(heard or sorted(sent), key=lambda task: task not in validated)
