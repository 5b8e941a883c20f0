"""The demonstration is an invented country, with one wave and one broken microphone."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from epivox.epi import Floats, Ints
from epivox.epi.simulation import DAILY_WOBBLE, Scores, visitors
from epivox.model.loading import load_screener
from epivox.store import Change, Store
from epivox.store.cells import Cells
from epivox.store.packing import add_cells
from epivox.store.records import CatalogueEntry, Device, Outline, Region
from epivox.surveillance.devices import AudioSums, change_to_count_audio
from epivox.surveillance.models import live_models, offer_models, read_catalogue
from epivox.workers.demo_people import People
from epivox.workers.simulated import change_to_count_cells, simulated_cells

DAYS = 120
WAVE, BROKEN = "harbour", "lakes-kiosk-3"
_NAMES = (
    *("Highlands", "North Moor", "Cape"),
    *("Lakes", "Midvale", "Harbour"),
    *("Westmarsh", "Downs", "South Bay"),
)
_PER_DAY = (40, 55, 45, 60, 90, 80, 35, 65, 50)
"""This many people come to each of a region's ten devices."""
_SEED = 0


class Demo:
    def __init__(self, store: Store) -> None:
        self._store, self._scores = store, Scores(auc=0.85)
        self._rng = np.random.default_rng(_SEED)
        self._start = datetime.now(UTC).date()
        self._model = self._scores.model(self._rng, {"kiosk": 0, "telephone": 0.3}, per_class=1000)
        symptoms = load_screener("symptoms")
        is_live = symptoms.description in live_models(read_catalogue(store))
        self._people = People(_SEED + 1, symptoms if is_live else None)
        self._devices = {
            Device(name=f"{_code(name)}-{channel}-{n}", region=_code(name), channel=channel): size
            for name, size in zip(_NAMES, _PER_DAY, strict=True)
            for channel, count in (("kiosk", 8), ("telephone", 2))
            for n in range(1, count + 1)
        }

    def fill(self) -> None:
        """Write the past. Each run tells the same story, ending today."""
        store, rng = self._store, self._rng
        offer_models(store, [CatalogueEntry(description=self._model)])
        changes = [store.devices.change_to_put(device.name, device) for device in self._devices]
        # The browser kiosk would otherwise bring a tenth region. Its voices go to the real models.
        browser = Device(name="browser", region="midvale", channel="browser")
        changes.append(store.devices.change_to_put(browser.name, browser))
        for name, outline in zip(_NAMES, _map(), strict=True):
            region = Region(code=_code(name), name=name, timezone=ZoneInfo("UTC"))
            changes.append(store.regions.change_to_put(region.code, region))
            changes.append(store.outlines.change_to_put(region.code, outline))
        days = [self._start - timedelta(ago) for ago in reversed(range(DAYS))]
        wobble = {_code(name): rng.normal(0, DAILY_WOBBLE / 2, DAYS) for name in _NAMES}
        by_region = defaultdict(list)
        for device, size in self._devices.items():
            n = visitors(rng, size, DAYS)
            n[-1] //= 3
            cells, audio = self._screen(device, days, n, wobble[device.region])
            by_region[device.region].append(cells)
            changes.append(audio)
        for code, parts in by_region.items():
            add_cells(store, Cells.join(parts), [code])
        store.commit(Change.join(changes))

    def tick(self) -> None:
        """Screen a few more people."""
        now, changes = datetime.now(UTC), []
        hour = now.replace(minute=0).isoformat(timespec="minutes")
        for device, size in self._devices.items():
            if (n := self._rng.poisson(size / 1500, 1)).any():
                cells, audio = self._screen(device, [now.date()], n, np.zeros(1), hour)
                changes += [change_to_count_cells(self._store, cells), audio]
        self._store.commit(Change.join(changes))

    def _screen(
        self, device: Device, days: list[date], n: Ints, wobble: Floats, hour: str = ""
    ) -> tuple[Cells, Change]:
        """Return the cells of `n` people on each day, and a change that counts their audio."""
        ago = np.array([(self._start - day).days for day in days])
        prevalence = 0.015 + (device.region == WAVE) * 0.11 / (1 + np.exp((ago - 14) / 5))
        broken = (device.name == BROKEN) & (ago <= 9)
        shift = wobble + 0.3 * (device.channel == "telephone") + 1.5 * broken
        bins = self._scores.draw(self._rng, self._model.bin_edges, n, prevalence, shift)
        unusable = n // np.where(broken, 4, 16)
        by_voice = [
            simulated_cells(
                self._model, device, days, mine[:, 1:], unusable=mine[:, 0], hour=hour, **group
            )
            for group, mine in self._people.split(np.c_[unusable, bins], ageing=0.4)
        ]
        cells = Cells.join(by_voice + self._people.answer(device, days, n, prevalence, hour))
        bandwidth = 3400 if device.channel == "telephone" else 7800
        usual = np.array([1, -24, 34, 0.01, bandwidth])
        audio = np.where(broken[:, None], [1, -7, 11, 0.6, 5200], usual) * (n + unusable)[:, None]
        return cells, Change.join(
            change_to_count_audio(self._store, device.name, str(day), AudioSums(*row))
            for day, row in zip(days, audio.round().astype(int).tolist(), strict=True)
        )


def _code(name: str) -> str:
    return name.lower().replace(" ", "-")


def _map() -> list[Outline]:
    """Return nine squares, bent together into an island."""
    side = np.linspace(0, 1, 12, endpoint=False)
    square = np.concatenate([side, 1 + side * 1j, 1j + 1 - side, (1 - side) * 1j])
    shapes = []
    for number in range(9):
        z = (square + number % 3 + (2 - number // 3) * 1j - 1.5 - 1.5j) / 1.5
        x, y = z.real * np.sqrt(1 - z.imag**2 / 3), z.imag * np.sqrt(1 - z.real**2 / 3)
        x, y = x + 0.09 * np.sin(4 * y + 1) + 0.03 * np.sin(13 * y), y + 0.07 * np.sin(5 * x)
        shapes.append(
            Outline(rings=[np.round([1.25 * x, y + 0.02 * np.sin(17 * x)], 3).T.tolist()])
        )
    return shapes
