"""The dashboard and a detection pass at the size of a large country, on simulated counts.

One country, 50 states and the regions below them, with a year of days. One region in 50 has a
wave. Requests go through the whole web application, in this process.
"""

import argparse
import os
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient
from tqdm import trange

from epivox.dashboards.routes import dashboard_routes
from epivox.epi.simulation import Scores, visitors
from epivox.store.access import issue_token
from epivox.store.backup import restore_backup, write_backup
from epivox.store.base import Change
from epivox.store.counting import Count
from epivox.store.records import Device, Grant
from epivox.store.redis import RedisStore
from epivox.store.region_table import import_regions
from epivox.store.sqlite import SqliteStore
from epivox.tables import Table
from epivox.web import create_app
from epivox.workers.monitor import run_pass
from epivox.workers.simulated import simulated_counts

DAYS, STATES = 365, 50


def fill(store, regions, devices):
    rng, scores = np.random.default_rng(2026), Scores()
    model = scores.model(rng, {"kiosk": 0})
    store.models.put("simulated/1", model)
    lines = ["code,parent", "country", *(f"s{n},country" for n in range(STATES))]
    import_regions(
        store, Table("\n".join([*lines, *(f"r{n},s{n % STATES}" for n in range(regions))]))
    )
    days = [datetime.now(UTC).date() - timedelta(ago) for ago in reversed(range(DAYS))]
    for number in trange(regions, desc="Filling", leave=False, disable=None):
        prevalence = 0.01 + 0.08 * (number % 50 == number // 50 % 50) * (
            np.arange(DAYS) > DAYS - 20
        )
        puts, merged = [], {}
        for serial in range(number, devices, regions):
            device = Device(name=f"d{serial}", region=f"r{number}", channel="kiosk")
            bins = scores.draw(rng, model.bin_edges, visitors(rng, 50, DAYS), prevalence)
            puts.append(store.devices.putting(device.name, device))
            for *where, numbers in simulated_counts(store, model, device, days, bins):
                merged.setdefault(tuple(where), []).append(numbers)
        counts = [
            Count(*where, [*map(sum, zip(*rows, strict=True))]) for where, rows in merged.items()
        ]
        store.commit(Change(puts, counts))


def timed(title, work, repeats):
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    wall, cpu = (f"{1000 * statistics.median(times):,.0f} ms" for times in (walls, cpus))
    print(f"| {title} | {wall} | {cpu} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regions", type=int, default=3000)
    parser.add_argument("--devices", type=int, default=10_000)
    parser.add_argument("--redis", metavar="URL", help="An empty Redis, instead of SQLite.")
    parser.add_argument("--sqlite", type=Path, help="Keep the filled store here, to run again.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.sqlite or Path(folder) / "epivox.sqlite"
        store = RedisStore(arguments.redis) if arguments.redis else SqliteStore(path)
        if not store.regions.all():
            store.write("meta", "simulated", "", float("inf"), replace=True)
            fill(store, arguments.regions, arguments.devices)
        if not store.is_simulated():
            parser.error("that store holds real data")
        measure(store)


def measure(store):
    print("| Work | Wall time | This process's CPU |\n|---|---|---|")
    timed("A detection pass", lambda: run_pass(store), 1)
    month = datetime.now(UTC).date() - timedelta(27)
    with TestClient(create_app(dashboard_routes(store))) as client:
        for title, role, path, repeats in [
            ("Overview", "analyst", "overview", 9),
            ("One region, a year of days", "analyst", "rates?region=r0", 9),
            ("The country, a year of days", "analyst", "rates?region=country", 9),
            ("Alerts", "analyst", "alerts", 5),
            ("Devices", "analyst", "devices", 5),
            ("Every region, 28 days, as CSV", "analyst", f"rates?from={month}&format=csv", 1),
            ("Overview, for a viewer", "viewer", "overview", 9),
            ("One region, for a viewer", "viewer", "rates?region=r0", 9),
            ("The country, for the day's first viewer", "viewer", "rates?region=country", 1),
            ("The country, for later viewers", "viewer", "rates?region=country", 9),
        ]:
            headers = {"Authorization": f"Bearer {issue_token(store, Grant(name='x', role=role))}"}

            def ask(path=path, headers=headers):
                client.get(f"/v1/{path}", headers=headers).raise_for_status()

            timed(title, ask, repeats)
    with tempfile.TemporaryDirectory() as folder:
        file, new = Path(folder) / "backup", SqliteStore(Path(folder) / "new.sqlite")
        timed("Backup", lambda: write_backup(store, file), 1)
        timed(
            f"Restoring its {file.stat().st_size / 1e6:.0f} MB into SQLite",
            lambda: restore_backup(new, file),
            1,
        )
    print(f"\nLoad average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
