"""This measures what screenings and counts cost in both stores, on simulated screenings.

python -m benchmarks.size

The release 0.1.0 first runs its own form of this benchmark, which has one model.
"""

import re
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.dashboard import GROUPS, SHARES, cells_by_group
from epivox.cli.settings import Settings
from epivox.epi.simulation import Scores, visitors
from epivox.messages import Quality
from epivox.model.loading import load_screener
from epivox.store.cells import Cells
from epivox.store.changes import Change, Marker
from epivox.store.packing import add_cells
from epivox.store.records import Device
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from epivox.surveillance.ageing import age_counts
from epivox.surveillance.devices import register_device
from epivox.surveillance.record_result import ModelVerdict, record_result
from epivox.surveillance.repeats import SOUNDS_KEPT
from epivox.surveillance.results import change_to_keep
from tests.support.builders import screening
from tests.support.programs import redis_server
from tests.support.released import unpack_release
from tests.surveillance.agency import ago

RESULTS, YEARS = 10_000, 3
MARKERS = 400_000_000 // 4**5
"""Redis's buckets fill alike at each fourfold size, so this many cost what 400 million would."""
rng = np.random.default_rng(2026)


def results(models, folder):
    """Yield the results of visits to kiosks, as the workers record them."""
    scratch = SqliteStore(folder / "scratch.sqlite")
    recordings = [{"task": task, "audio": b""} for task in ("speech", "cough")]
    answers = {"answers": {"symptoms": []}, "language": "en"}
    for number in range(500):
        region = f"{rng.integers(1000, 57_000):05}"
        place = {"region": region, "device": f"{region}-library-{rng.integers(9)}"}
        visit = screening(id=rng.bytes(8).hex(), recordings=recordings, **place, **answers)
        level, snr = rng.normal([-25, 30], 5).round(1)
        quality = Quality(level_dbfs=level, snr_db=snr, clipped=0, bandwidth_hz=7000 + number)
        verdicts = [
            ModelVerdict(
                model,
                model.verdict(rng.random()),
                sound=None if model.is_symptoms_only else rng.bytes(32),
            )
            for model in models
        ]
        record_result(scratch, visit, verdicts, quality, datetime.now(UTC))
        result, group = scratch.results.get(visit.key), rng.choice(GROUPS, p=SHARES)
        entries = [e.model_copy(update={"cell": e.cell._replace(**group)}) for e in result.entries]
        yield result.model_copy(update={"entries": entries})


def measure(title, store, size, folder):
    def cost(what, count, fill):
        before = size()
        fill()
        print(f"{title}, {what}: {(each := (size() - before) / count):,.0f} bytes", flush=True)
        return each

    def mark():
        for keys in np.array_split(np.arange(MARKERS), 100):
            store.commit(Change(markers=[Marker(rng.bytes(16).hex(), 21_000) for _ in keys]))

    def keep(models):
        sample = list(results(models, folder))
        for _ in range(RESULTS // len(sample)):
            store.commit(Change.join(change_to_keep(store, rng.bytes(16).hex(), r) for r in sample))

    def count():
        scores, days = Scores(), [ago(450 + back) for back in range(365 * YEARS)]
        model, parts = scores.model(rng, {"kiosk": 0}), []
        for number in range(10):
            device = Device(name=f"kiosk-{number}", region="north", channel="kiosk")
            register_device(store, device, None)
            bins = scores.draw(rng, model.bin_edges, visitors(rng, 50, len(days)), 0.01)
            parts += cells_by_group(rng, model, device, days, bins)
        add_cells(store, Cells.join(parts), ["north"])

    shipped = [load_screener(name).description for name in Settings().models]
    marker = cost("a marker, for 400 days", MARKERS, mark)
    for name, models in ("one model", shipped[:1]), ("the three shipped models", shipped):
        result = cost(f"a result of {name}, for 30 days", RESULTS, lambda m=models: keep(m))
        days = 400 + SOUNDS_KEPT.days * sum(not model.is_symptoms_only for model in models)
        print(f"  at a million a day, with markers: {(30 * result + days * marker) / 1000:.1f} GB")
    year = cost("a region-year of counts, with 10 devices", YEARS, count)
    before = size()
    age_counts(store, ago(0))
    print(f"{title}, the same after 400 days: {year + (size() - before) / YEARS:,.0f} bytes")


def pages_in_use(path):
    with closing(sqlite3.connect(path)) as db:
        pragmas = "page_count", "freelist_count", "page_size"
        pages, free, size = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas)
    return (pages - free) * size


def memory_in_use(store):
    time.sleep(3)  # Redis finishes growing its tables, and frees its buffers
    info = store.server_state()
    return info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"]


def measure_release(folder):
    python = unpack_release(folder)[:-2]
    report = subprocess.check_output([*python, "-m", "benchmarks.size"], text=True, cwd=folder)
    print(re.sub(r"(?m)^(?=.)", "Release 0.1.0, ", report), end="")
    found = re.findall(r"Redis, a screening .*: ([\d,]+)", report)
    first, later = (int(size.replace(",", "")) for size in found)
    print(f"  at a million a day: {(30 * first + 370 * later) / 1000:.1f} GB")


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        measure_release(folder / "release")
        path = folder / "epivox.sqlite"
        measure("SQLite", SqliteStore(path), lambda: pages_in_use(path), folder)
        with redis_server(folder) as server, (store := RedisStore(server.url)).connection() as raw:
            measure("Redis", store, lambda: memory_in_use(store), folder)
            for part in "marker", ".result":
                sizes = (raw.memory_usage(name) for name in raw.scan_iter(f"epivox2:{part}:*"))
                print(f"Redis, the largest key of {part.lstrip('.')}s: {max(sizes):,} bytes")


if __name__ == "__main__":
    main()
