"""A detection pass looks again at each region in which something has changed.

It starts from the region's counts each time, so late data revise what it found before.
"""

import hashlib
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime

from more_itertools import chunked

from epivox.epi.detection import FALSE_WATCHES_PER_YEAR
from epivox.store import Change, Store
from epivox.store.base import ONLY
from epivox.store.cell_key import CellKey
from epivox.store.counts import unseen_cells
from epivox.store.records import (
    EpisodeLog,
    Pass,
    PassMemory,
    RegionStatus,
    RegionStatuses,
    RunningPass,
    Version,
)
from epivox.surveillance.alerts.episodes import reconcile
from epivox.surveillance.alerts.history import History
from epivox.surveillance.alerts.signals import HEARTBEAT_LOST, Detector, Findings
from epivox.surveillance.alerts.webhooks import change_to_announce
from epivox.surveillance.exclusions import covers
from epivox.surveillance.reader import Reader
from epivox.surveillance.regions import local_today

UNSEEN = RegionStatus("no_data", 0, None, 0)
_REGIONS_A_COMMIT = 500


class _SupersededError(Exception):
    """A later pass has begun, and will do this one's work."""


def run_pass(
    store: Store,
    false_per_year: float = FALSE_WATCHES_PER_YEAR,
    now: datetime | None = None,
    worker: str = "",
) -> None:
    """Run a pass. It is safe to kill, and of several at once only the last to begin can write."""
    with suppress(_SupersededError):
        _Pass(store, false_per_year, now or store.clock.now(), worker).run()


def statuses_of(store: Store, version: Version) -> dict[str, RegionStatus]:
    """Return what the latest pass found in each region that has data."""
    return (store.region_statuses.get("/".join(version)) or RegionStatuses()).regions


class _Pass:
    def __init__(self, store: Store, false_per_year: float, now: datetime, worker: str) -> None:
        self._started, self._store, self._budget, self._now = (
            time.monotonic(),
            store,
            false_per_year,
            now,
        )
        me = RunningPass(id=secrets.token_hex(8), worker=worker)
        store.running_pass.put(ONLY, me)
        self._still_mine = store.running_pass.equals(ONLY, me)
        # This comes before any other read, so that no change is forgotten without being seen.
        self._unseen, self._forget_unseen = unseen_cells(store)
        self._memory = store.pass_memory.get(ONLY) or PassMemory()
        self._reader = reader = Reader(store)
        self._history = History(reader, now.astimezone(UTC).date())
        self._todays = {code: local_today(one, now) for code, one in reader.tree.regions.items()}
        self._statuses = {version: statuses_of(store, version) for version in reader.models}
        self._silent = dict(self._memory.silent)

        self._expected: defaultdict[str, list[str]] = defaultdict(list)
        """Each region lists its devices that are not excluded, and so are expected to send."""
        self._lost: defaultdict[str, dict[str, date]] = defaultdict(dict)
        """Each region lists its devices whose heartbeat has stopped, with its last day."""
        self._list_devices()

    def run(self) -> None:
        tree, digests = self._reader.tree, self._digests()
        stale = self._stale_regions(digests)
        for tier in tree.tiers():
            findings = self._look_at([code for code in tier if code in stale])
            for codes in chunked(findings, _REGIONS_A_COMMIT):
                self._write_episodes({code: findings[code] for code in codes})
            for code, found in findings.items():
                if self._update_status(code, found):  # then its parent's may change too
                    stale.update(tree.lineage(code)[1:2])
        self._finish(digests, bool(stale))

    def _list_devices(self) -> None:
        store, regions = self._store, self._reader.tree.regions
        exclusions, beats = defaultdict(list), store.heartbeats.all()
        for exclusion in self._reader.exclusions:
            exclusions[exclusion.device].append(exclusion)
        for name, device in sorted(store.devices.all().items()):
            region = regions.get(device.region)
            if region and not any(covers(e, self._todays[region.code]) for e in exclusions[name]):
                self._expected[region.code].append(name)
                if (beat := beats.get(name)) and self._now - beat.at > HEARTBEAT_LOST:
                    self._lost[region.code][name] = local_today(region, beat.at)

    def _digests(self) -> dict[str, str]:
        """Return a digest of all that each region's findings depend on, apart from its counts."""
        reader = self._reader
        everywhere = _digest(self._history.first, self._budget, reader.catalogue, reader.exclusions)
        return {
            code: _digest(
                everywhere,
                (self._todays[code], region.name, reader.tree.children.get(code)),
                (self._expected[code], self._lost[code]),
            )
            for code, region in reader.tree.regions.items()
        }

    def _stale_regions(self, digests: dict[str, str]) -> set[str]:
        tree, before = self._reader.tree, self._memory.digests
        changed = (code for code, digest in digests.items() if before.get(code) != digest)
        stale = {code for region in changed for code in tree.lineage(region)}
        for cell in self._unseen:
            stale.update(code for code in tree.lineage(cell.region) if self._matters(cell, code))
            if cell.device in self._silent:
                stale.add(self._silent[cell.device])
        return stale

    def _matters(self, cell: CellKey, region: str) -> bool:
        """Return whether a changed cell can change a region's signals.

        Only whole days are judged, so today's screenings change none of a parent's.
        """
        return region == cell.region or cell.day < str(self._todays[region])

    def _look_at(self, codes: list[str]) -> dict[str, Findings]:
        self._history.load(codes)
        detector = Detector(self._reader, self._history, self._budget)
        findings = detector.rises({code: self._todays[code] for code in codes})
        self._silent = {name: code for name, code in self._silent.items() if code not in findings}
        for code in codes:
            region, today = self._reader.tree.regions[code], self._todays[code]
            for signal in detector.silences(region, today, self._expected[code], self._lost[code]):
                findings[code].signals.append(signal)
                self._silent[str(signal.device)] = code
        return findings

    def _write_episodes(self, findings: dict[str, Findings]) -> None:
        """Commit the episodes together with their announcements, so that each is made once."""
        store, regions = self._store, self._reader.tree.regions
        excluded = {one.device for one in self._reader.exclusions if not one.undone}
        while True:
            changes = []
            logs = store.episodes.watch_each(list(findings))
            for (code, found), (log, unchanged) in zip(findings.items(), logs, strict=True):
                old, now = log.episodes if log else [], self._now.astimezone(regions[code].timezone)
                new, events = reconcile(old, found.signals, now, excluded)
                if new != old:
                    revised = EpisodeLog(episodes=new) if new else None
                    changes += [unchanged, store.episodes.change_to_set(code, revised)]
                    changes += [change_to_announce(store, *event) for event in events]
            if not changes or store.commit(Change.join([self._still_mine, *changes])):
                return
            if not store.commit(self._still_mine):  # else an analyst has just changed an episode
                raise _SupersededError

    def _update_status(self, code: str, found: Findings) -> bool:
        """Return whether the region's status has changed under any model."""
        changed = False
        for version, statuses in self._statuses.items():
            changed |= statuses.pop(code, None) != found.statuses.get(version)
            if version in found.statuses:
                statuses[code] = found.statuses[version]
        return changed

    def _finish(self, digests: dict[str, str], anything_stale: bool) -> None:
        store, seconds = self._store, round(time.monotonic() - self._started, 2)
        done = Pass(at=self._now, seconds=seconds, false_watches_per_year=self._budget)
        changes = [self._still_mine, self._forget_unseen, store.running_pass.change_to_delete(ONLY)]
        changes.append(store.latest_pass.change_to_put(ONLY, done))
        if (memory := PassMemory(digests=digests, silent=self._silent)) != self._memory:
            changes.append(store.pass_memory.change_to_put(ONLY, memory))
        for version, regions in self._statuses.items() if anything_stale else ():
            statuses = RegionStatuses(regions=regions)
            changes.append(store.region_statuses.change_to_put("/".join(version), statuses))
        store.commit(Change.join(changes))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
