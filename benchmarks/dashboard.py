"""This times the dashboard, detection and backups at the size of a large country.

python -m benchmarks.dashboard [--redis]

There are one country, 50 states and the regions below them, with a year of simulated days. One
region in 50 has a wave. The release 0.1.0 first runs its own form of this benchmark on the same
screenings. Here they are also spread over all 20 groups of age and sex, and the last day's are
not packed yet. Requests go through the whole web application, in this process.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import count, product
from pathlib import Path
from typing import get_args

import numpy as np
from fastapi.testclient import TestClient
from tqdm import trange

from epivox.dashboards.routes import dashboard_routes
from epivox.epi.simulation import Scores, visitors
from epivox.store import Change, migrations
from epivox.store.backup import restore_backup, write_backup
from epivox.store.cell_key import AgeBand, Sex
from epivox.store.cells import Cells
from epivox.store.packing import add_cells
from epivox.store.records import CatalogueEntry, Device, Grant
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from epivox.surveillance.access import issue_token
from epivox.surveillance.alerts.monitor import run_pass
from epivox.surveillance.models import live_models, read_catalogue, state_service
from epivox.surveillance.record_result import ModelVerdict, record_result
from epivox.surveillance.region_import import import_regions
from epivox.surveillance.regions import lineage
from epivox.tables import Table
from epivox.web import create_app
from epivox.workers.simulated import change_to_count_cells, simulated_cells
from tests.support.builders import screening
from tests.support.deployments import bearer
from tests.support.programs import redis_server
from tests.support.released import unpack_release

DAYS, STATES = 365, 50
GROUPS = [{"age": age, "sex": sex} for age, sex in product(get_args(AgeBand), get_args(Sex))]
SHARES = np.outer([0.15, 0.28, 0.3, 0.17, 0.1], [0.46, 0.42, 0.02, 0.1]).ravel()


def cells_by_group(rng, model, device, days, bins):
    """Spread a device's scores over the groups of age and sex."""
    by_group = np.moveaxis(rng.multinomial(bins, SHARES), -1, 0)
    for group, its_bins in zip(GROUPS, by_group, strict=True):
        yield simulated_cells(model, device, days, its_bins, **group)


def fill(store, regions, devices):
    rng, people, scores = np.random.default_rng(2026), np.random.default_rng(0), Scores()
    model = scores.model(rng, {"kiosk": 0})
    state_service(store, [CatalogueEntry(description=model)])
    lines = ["code,parent", "country,", *(f"s{n},country" for n in range(STATES))]
    lines += (f"r{n},s{n % STATES}" for n in range(regions))
    import_regions(store, Table("\n".join(lines)))
    days = [datetime.now(UTC).date() - timedelta(ago) for ago in reversed(range(DAYS))]
    for number in trange(regions, desc="Filling", leave=False, disable=None):
        has_wave = number % 50 == number // 50 % 50
        prevalence = 0.01 + 0.08 * has_wave * (np.arange(DAYS) > DAYS - 20)
        changes, parts = [], []
        for serial in range(number, devices, regions):
            device = Device(name=f"d{serial}", region=f"r{number}", channel="kiosk")
            bins = scores.draw(rng, model.bin_edges, visitors(rng, 50, DAYS), prevalence)
            changes.append(store.devices.change_to_put(device.name, device))
            parts += cells_by_group(people, model, device, days, bins)
        cells = Cells.join(parts)
        today = cells.day == days[-1].toordinal()
        add_cells(store, cells[~today], lineage(store, f"r{number}"))
        store.commit(Change.join([*changes, change_to_count_cells(store, cells[today])]))


def time_release(folder, arguments, redis_url):
    """Return the release's wall times in seconds, by their title."""
    python = unpack_release(folder / "release")[:-2]
    place = ["--redis", redis_url] if redis_url else ["--sqlite", folder / "release.sqlite"]
    size = ["--regions", str(arguments.regions), "--devices", str(arguments.devices)]
    script = folder / "release" / "benchmarks" / "dashboard.py"
    table = subprocess.check_output([*python, script, *size, *place], text=True)
    rows = re.findall(
        r"^\| (.+?) \| ([\d,]+) ms", re.sub(r"Restoring [^|]*", "Restore ", table), re.M
    )
    return {title: int(milliseconds.replace(",", "")) / 1000 for title, milliseconds in rows}


def measure(store, folder, before):
    def timed(title, work, repeats=1, prepare=lambda: None):
        walls = []
        for _ in range(repeats):
            prepare()
            started = time.perf_counter()
            work()
            walls.append(time.perf_counter() - started)
        now, old = statistics.median(walls), before.get(title)
        against = f"{old:.3f} s | {old / now:.1f}" if old else " | "
        print(f"| {title} | {now:.3f} s | {against} |", flush=True)

    [model], ids = live_models(read_catalogue(store)), count(time.time_ns())

    def screen(*numbers, days_ago=0):
        now = datetime.now(UTC)
        for n in numbers:
            place = {"region": f"r{n}", "device": f"d{n}", "recorded_at": now - timedelta(days_ago)}
            verdicts = [ModelVerdict(model, model.verdict(0))]
            record_result(store, screening(id=str(next(ids)), **place), verdicts, None, now)

    def forget():
        store.commit(Change.join(map(store.pass_memory.change_to_delete, store.pass_memory.all())))

    print("| Work | Wall time | Release 0.1.0 | Times as fast |\n|---|---|---|---|")
    timed("A detection pass", lambda: run_pass(store), prepare=forget)
    timed(
        "A pass after screenings in 10 regions",
        lambda: run_pass(store),
        5,
        lambda: screen(*range(10)),
    )
    timed(
        "A pass after a late screening", lambda: run_pass(store), 3, lambda: screen(0, days_ago=2)
    )
    month = datetime.now(UTC).date() - timedelta(27)
    with TestClient(create_app(dashboard_routes(store))) as client:
        roles = "analyst", "viewer"
        tokens = {role: issue_token(store, Grant(name="x", role=role)) for role in roles}

        def ask(path, role="analyst"):
            return client.get(f"/v1/{path}", headers=bearer(tokens[role])).raise_for_status()

        for title, role, path, repeats in [
            ("Overview", "analyst", "overview", 9),
            ("One region, a year of days", "analyst", "rates?region=r0", 9),
            ("The country, a year of days", "analyst", "rates?region=country", 9),
            ("The country, a year of days by age", "analyst", "rates?region=country&by=age", 9),
            ("Alerts", "analyst", "alerts", 5),
            ("Devices", "analyst", "devices", 5),
            ("Every region, 28 days, as CSV", "analyst", f"rates?from={month}&format=csv", 1),
            ("Overview, for a viewer", "viewer", "overview", 9),
            ("One region, for a viewer", "viewer", "rates?region=r0", 9),
            ("The country, for the day's first viewer", "viewer", "rates?region=country", 1),
            ("The country, for later viewers", "viewer", "rates?region=country", 9),
        ]:
            timed(title, lambda path=path, role=role: ask(path, role), repeats)

        def first_screening():
            screen(number := next(ids))
            card = ask("overview").json()["new"][0]
            assert (card["region"], card["screened"]) == (f"r{number}", 1)

        timed("A new region's first screening, until the overview has its count", first_screening)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        file, new = Path(scratch) / "backup", SqliteStore(Path(scratch) / "new.sqlite")
        timed("Backup", lambda: write_backup(store, file))
        timed("Restore", lambda: restore_backup(new, file))
        print(f"\nThe backup has {file.stat().st_size / 1e6:.0f} MB, and is restored into SQLite.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regions", type=int, default=3000)
    parser.add_argument("--devices", type=int, default=10_000)
    parser.add_argument("--redis", action="store_true", help="Start a Redis, instead of SQLite.")
    parser.add_argument(
        "--keep", type=Path, help="Keep the SQLite file here, and skip the release."
    )
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(redis_server(folder)).url if arguments.redis else None
        before = {} if arguments.keep else time_release(folder, arguments, url and f"{url}/1")
        store = RedisStore(url) if url else SqliteStore(arguments.keep or folder / "new.sqlite")
        migrations.prepare(store)
        if not store.regions.all():
            fill(store, arguments.regions, arguments.devices)
        if [model.name for model in live_models(read_catalogue(store))] != ["simulated"]:
            parser.error("that store holds real data")
        measure(store, folder, before)
        if before:
            old = RedisStore(f"{url}/1") if url else SqliteStore(folder / "release.sqlite")
            started = time.perf_counter()
            migrations.prepare(old)
            print(f"Upgrading the release's store takes {time.perf_counter() - started:.0f} s.")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
