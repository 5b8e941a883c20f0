"""An episode follows a signal from when it is raised, and records what people did about it."""

import secrets
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import get_args

from pydantic import BaseModel, Field

from epivox.errors import InputError
from epivox.store import Change, Store
from epivox.store.records import Episode, EpisodeLog, Note, Signal, SignalKind
from epivox.surveillance.alerts.webhooks import Event
from epivox.surveillance.parameters import Day

REVISABLE = timedelta(days=60)
"""Late data can add or retract an episode that was found this recently."""
MAX_NOTES = 100
_NOTICES_KEPT = timedelta(days=90)


class Action(BaseModel, frozen=True, extra="forbid"):
    """Only the fields that are given change."""

    acknowledged: bool = False
    note: str = Field("", max_length=2000)
    muted_until: Day | None = None


def episodes(store: Store, region: str | None = None, *, public: bool = False) -> list[Episode]:
    """Return episodes. The public gets only regional ones, without the names or notes of staff."""
    logs = [store.episodes.get(region)] if region else list(store.episodes.all().values())
    found = [episode for log in logs if log for episode in log.episodes]
    private: dict[str, object] = {"notes": [], "acknowledged_by": None}
    return [e.model_copy(update=private) for e in found if not e.device] if public else found


def by_urgency(found: Sequence[Episode]) -> list[Episode]:
    """Put the open episodes first, by their kind, and otherwise the newest first."""
    kinds = get_args(SignalKind)
    newest = sorted(found, key=lambda one: (-one.found.toordinal(), one.region))
    return sorted(newest, key=lambda e: kinds.index(e.kind) if e.state == "open" else len(kinds))


def act_on(store: Store, episode_id: str, action: Action, by: str) -> Episode | None:
    """Acknowledge, annotate or mute an episode. Return None if there is no such episode."""
    note = Note(by=by, at=datetime.now(UTC), text=action.note.strip())

    def revised(episode: Episode) -> Episode:
        update = action.model_dump(include={"muted_until"}, exclude_unset=True)
        if "acknowledged" in action.model_fields_set:
            update["acknowledged_by"] = by if action.acknowledged else None
        if note.text and note not in episode.notes:
            if len(episode.notes) >= MAX_NOTES:
                raise InputError(f"an episode holds at most {MAX_NOTES} notes")
            update["notes"] = [*episode.notes, note]
        return episode.model_copy(update=update)

    def revise(log: EpisodeLog | None) -> tuple[EpisodeLog | None, Change]:
        found = [revised(e) if e.id == episode_id else e for e in log.episodes] if log else []
        return log and EpisodeLog(episodes=found), Change()

    log = store.episodes.update(episode_id.partition("~")[0], revise)
    return next((e for e in log.episodes if e.id == episode_id), None) if log else None


def reconcile(
    old: Sequence[Episode], signals: Sequence[Signal], now: datetime, excluded: Collection[str]
) -> tuple[list[Episode], list[tuple[Event, Episode]]]:
    """Bring a region's episodes in line with its signals. Return them, and what to announce."""
    today = now.date()
    muted = {_subject(e) for e in old if e.muted_until and today <= e.muted_until}
    fresh, kept = list(signals), []
    events: list[tuple[Event, Episode]] = []
    for episode in old:
        matches = [one for one in fresh if episode.state != "retracted" and _overlap(episode, one)]
        fresh = [one for one in fresh if one not in matches]
        new = _revised(episode, matches, today, episode.device in excluded)
        if new.state != episode.state:
            new = new.model_copy(update={"revision": new.revision + 1})
            if new.announced and _subject(new) not in muted:
                events.append(("reopened" if new.state == "open" else new.state, new))
        if new.kind != "silent" or not new.ended or today - new.ended < _NOTICES_KEPT:
            kept.append(new)
    for signal in fresh:
        if signal.ended and today - signal.found > REVISABLE:
            continue
        episode = Episode(
            **signal.model_dump(),
            id=f"{signal.region}~{secrets.token_hex(6)}",
            state="resolved" if signal.ended else "open",
            opened_at=now,
            announced=not signal.ended and _subject(signal) not in muted,
        )
        kept.append(episode)
        if episode.announced:
            events.append(("opened", episode))
    return kept, events


def _subject(signal: Signal) -> tuple[str | None, ...]:
    return signal.kind, signal.model, signal.model_version, signal.device


def _overlap(first: Signal, second: Signal) -> bool:
    latest_onset = max(first.onset, second.onset)
    return _subject(first) == _subject(second) and all(
        latest_onset <= (one.ended or date.max) for one in (first, second)
    )


def _revised(episode: Episode, matches: list[Signal], today: date, excluded: bool) -> Episode:
    recent = today - episode.found <= REVISABLE
    update: dict[str, object] = {}
    if matches and (recent or episode.state == "open"):
        ends = [one.ended for one in matches]
        ended = None if None in ends else max(filter(None, ends))
        update = {"ended": ended, "state": "resolved" if ended else "open"}
        update["region_name"] = matches[0].region_name
        if recent:
            update |= {"onset": matches[0].onset, "found": matches[0].found}
    elif recent and episode.kind != "silent" and not excluded and episode.state != "retracted":
        update = {"state": "retracted", "ended": episode.ended or today}
    elif episode.state == "open":
        update = {"state": "resolved", "ended": today}
    return episode.model_copy(update=update)
