"""These functions find what the counts of some regions show: their signals and their status."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np

from epivox.epi.detection import Run, Signals, detect
from epivox.epi.silence import silent_since
from epivox.store.records import Level, Region, RegionStatus, Signal, SignalKind, Version
from epivox.surveillance.alerts.history import History
from epivox.surveillance.reader import Reader

HEARTBEAT_LOST = timedelta(days=1)
_SERIES_A_BATCH = 150  # their arrays then fit the processor's cache


@dataclass
class Findings:
    """These are the findings in one region."""

    signals: list[Signal] = field(default_factory=list)
    statuses: dict[Version, RegionStatus] = field(default_factory=dict)


class Detector:
    def __init__(self, reader: Reader, history: History, false_per_year: float) -> None:
        self._reader, self._history, self._budget = reader, history, false_per_year

    def rises(self, todays: dict[str, date]) -> dict[str, Findings]:
        """Follow each region under each model version, up to the region's own today."""
        history, findings = self._history, {code: Findings() for code in todays}
        alike: defaultdict[tuple[Version, bool, date, bool], list[str]] = defaultdict(list)
        for code, today in todays.items():
            for version, trusted in history.versions(code).items():
                if version in self._reader.models:
                    alike[version, trusted, today, bool(history.own_devices(code))].append(code)
        for (version, trusted, today, _), codes in alike.items():
            for batch in self._batches(codes):
                self._follow(batch, version, trusted, (today - history.first).days, findings)
        return findings

    def silences(
        self, region: Region, today: date, devices: Collection[str], lost: dict[str, date]
    ) -> Iterator[Signal]:
        """Yield those of a region's devices that are silent. `lost` has their last heartbeats."""
        for device, visits in self._history.visits(region.code, devices).items():
            so_far = visits[: (today - self._history.first).days + 1]
            if (days := silent_since(so_far)) is not None:
                onset, found = map(self._day, days)
            elif device in lost and not so_far[-2:].any():
                onset, found = lost[device], lost[device] + HEARTBEAT_LOST
            else:
                continue
            place = {"region": region.code, "region_name": region.name, "device": device}
            yield Signal(kind="silent", onset=onset, found=found, **place)

    def _batches(self, codes: Sequence[str]) -> Iterator[list[str]]:
        batch, size = [], 0
        for code in codes:
            batch.append(code)
            if (size := size + self._history.size(code)) >= _SERIES_A_BATCH:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _follow(
        self,
        codes: list[str],
        version: Version,
        trusted: bool,
        today: int,
        findings: dict[str, Findings],
    ) -> None:
        names, series = self._history.device_sums(codes, version, trusted)
        scores = series.sums[0]  # the axes are series by days
        earlier, lately = (
            np.bincount(series.region, part.sum(axis=1) > 0.5) > 0
            for part in (scores[:, :today], scores[:, today - 6 :])
        )
        devices = np.bincount(np.unique(series.region * len(names) + series.device) // len(names))
        # Only whole days: a day judged again and again would overspend the false-alarm budget.
        whole_days = series._replace(sums=series.sums[..., :today])
        found = detect(
            whole_days,
            self._budget,
            faults=bool(self._history.own_devices(codes[0])),
            skewed=version in self._reader.symptom_models,
        )
        for number, (code, signals) in enumerate(zip(codes, found, strict=True)):
            own = self._history.own_devices(code)
            faults = {names[i]: runs for i, runs in signals.faults.items() if names[i] in own}
            status = RegionStatus(
                level=_level(signals, faults, recent=bool(lately[number])),
                strength=round(signals.strength, 3),
                # It is rounded because viewers see it, and it follows the volume.
                detectable=signals.detectable and round(signals.detectable, 3),
                devices=int(devices[number]),
                new=bool(own and lately[number] and not earlier[number]),
            )
            if not trusted:
                level: Level = "experimental" if lately[number] else "no_data"
                status = status._replace(level=level, strength=0, detectable=None)
            findings[code].statuses[version] = status
            if trusted and version not in self._reader.shadows:
                findings[code].signals += self._signals(code, version, signals, faults)

    def _signals(
        self, code: str, version: Version, found: Signals, faults: dict[str, list[Run]]
    ) -> Iterator[Signal]:
        runs: list[tuple[SignalKind, str | None, list[Run]]] = [
            ("watch", None, found.watches),
            ("alert", None, found.alerts),
            *(("fault", device, runs) for device, runs in faults.items()),
        ]
        for kind, device, some in runs:
            for run in some:
                yield Signal(
                    kind=kind,
                    region=code,
                    region_name=self._reader.tree.regions[code].name,
                    model=version[0],
                    model_version=version[1],
                    detects=self._reader.models[version].detects,
                    device=device,
                    onset=self._day(run.onset),
                    found=self._day(run.found),
                    ended=None if run.ended is None else self._day(run.ended),
                )

    def _day(self, number: int) -> date:
        return self._history.first + timedelta(number)


def _level(found: Signals, faults: dict[str, list[Run]], *, recent: bool) -> Level:
    """Return a region's level. A watch that a faulty device may explain ranks as a fault."""
    levels: list[tuple[Level, list[Run]]] = [
        ("alert", found.alerts),
        ("fault", [run for runs in faults.values() for run in runs]),
        ("watch", found.watches),
    ]
    for level, runs in levels:
        if any(run.ended is None for run in runs):
            return level
    return "no_data" if not recent else "usual" if found.detectable else "learning"
