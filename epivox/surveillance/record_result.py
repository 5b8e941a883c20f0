"""This module decides in which cells a scored screening is counted, and records it there."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from epivox.messages import ModelDescription, Quality, Screening, Task, Verdict
from epivox.store import Change, Store
from epivox.store.cell_key import CellKey
from epivox.store.records import Entry, Region, Result
from epivox.surveillance.ageing import HOURS_KEPT_DAYS
from epivox.surveillance.quarantine import EARLIEST
from epivox.surveillance.results import record

REPEAT_WITHIN = timedelta(days=7)
_CLOCK_SLACK = timedelta(days=1)


class ModelVerdict(NamedTuple):
    model: ModelDescription
    verdict: Verdict
    shadow: bool = False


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
    region = store.regions.get(screening.region)
    if region is None:  # a producer that writes to the queue itself may name a new one
        region = Region(code=screening.region, timezone=ZoneInfo("UTC"))
        store.regions.add(region.code, region)
    possible = EARLIEST <= screening.recorded_at <= now + _CLOCK_SLACK
    moment = (screening.recorded_at if possible else now).astimezone(region.timezone)
    hour = moment.replace(minute=0).isoformat(timespec="minutes")
    place = {
        "day": moment.date().isoformat(),
        "hour": hour if now - moment < timedelta(days=HOURS_KEPT_DAYS) else "",
        "arrived": now.astimezone(region.timezone).date().isoformat(),
        "region": region.code,
        "device": screening.device,
        "channel": screening.channel,
    }
    while True:  # again if another worker has just counted the same caller
        entries: dict[bool, list[Entry]] = {False: [], True: []}
        callers = Change()
        for model, verdict, shadow in verdicts:
            repeat, noted = _note_caller(store, screening.callers, verdict, moment)
            entries[shadow].append(_entry(screening, model, verdict, place, repeat))
            callers += noted
        result = Result(
            status="done",
            entries=entries[False],
            shadow=entries[True],
            quality=quality,
            held=None if possible else screening.recorded_at,
            kept_until=kept_until,
        )
        record(store, screening.key, result, callers + (also or Change()))
        if not callers.expects or store.is_marked(screening.key):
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
    classified = verdict.label in model.classes and verdict.outcome != "uncertain"
    return Entry(
        verdict=verdict,
        cell=CellKey(**place, model=verdict.model, model_version=verdict.model_version, task=task),
        score_bin=model.score_bin(verdict.score),
        class_index=model.classes.index(str(verdict.label)) if classified else None,
        repeat=repeat,
    )


def _task(screening: Screening, model: ModelDescription, validated: set[Task]) -> Task:
    """Choose, of the tasks that the model heard, the one whose validation applies."""
    sent = {recording.task for recording in screening.recordings}
    heard = [task for task in (*model.asks, *model.min_seconds) if task in sent]
    return min(heard or sorted(sent), key=lambda task: task not in validated)


def _note_caller(
    store: Store, tokens: Sequence[str], verdict: Verdict, moment: datetime
) -> tuple[bool, Change]:
    """Return whether this model has counted the caller lately, and a change that notes the call."""
    keys = [f"{verdict.model}/{verdict.model_version}/{token}" for token in tokens]
    seen = store.callers.watch_each(keys)
    repeat = any(then and abs(moment - then) < REPEAT_WITHIN for then, _ in seen)
    if repeat or verdict.outcome == "unusable":
        return repeat, Change()
    # It is rounded, since an exact time would tie the caller's token to their result.
    when = moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    puts = [store.callers.change_to_put(key, when, REPEAT_WITHIN) for key in keys]
    return False, Change.join([*puts, *(one.unchanged for one in seen)])
