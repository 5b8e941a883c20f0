"""What `serve` and the cluster cost beside `epivox screen`. It needs what `make test` installs.

python -m benchmarks.services CORPORA [cli] [serve] [cluster] [backlog] [send] [page]
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.recordings import half_minutes
from epivox.audio import RATE_HZ
from epivox.audio.codec import decode, encode_flac, encode_wav
from epivox.surveillance.health import latencies
from tests.support.builders import screening
from tests.support.deployments import Cluster, SingleMachine, bearer
from tests.support.programs import EPIVOX, eventually, kafka_broker, program, redis_server

COUNT = 400


def run(*args):
    """Wall seconds, CPU seconds and peak megabytes of a command."""
    started = time.monotonic()
    command = ["/usr/bin/time", "-f", "%U %S %M", *EPIVOX, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return np.array([time.monotonic() - started, user + system, kilobytes / 1000])


def family(*processes):
    parents = [psutil.Process(one.popen.pid) for one in processes]
    return [one for parent in parents for one in (parent, *parent.children())]


def cpu_s(*processes):
    return sum(sum(one.cpu_times()[:2]) for one in family(*processes))


class Bench(ExitStack):
    def __init__(self, corpora):
        super().__init__()
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.files = half_minutes(corpora, COUNT)
        self.paths = [self.root / f"{number}.flac" for number in range(COUNT)]
        for path, file in zip(self.paths, self.files, strict=True):
            path.write_bytes(file)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.root))

    def screen(self, jobs):
        """Wall and CPU seconds for a file, without the start."""
        first, every = (run("screen", "--jobs", jobs, *p) for p in (self.paths[:1], self.paths))
        return (every - first)[:2] / (COUNT - 1)

    def cli(self):
        for title, args in ("--help", ["--help"]), ("One file", ["screen", self.paths[0]]):
            print(f"{title}: {statistics.median(run(*args)[0] for _ in range(7)):.2f} s")
        one, two = self.screen(1), self.screen(2)
        print(f"screen: {1000 * one[1]:.1f} CPU ms a file; two cores: {one[0] / two[0]:.2f} x")
        with ThreadPoolExecutor() as pool:
            apart = np.mean(list(pool.map(self.screen, [1, 1])), axis=0)
        print(
            f"Two separate processes, the most that these cores give: {2 * one[0] / apart[0]:.2f} x"
        )
        for minutes in 15, 60:
            pcm = np.concatenate([decode(f, max_seconds=99) for f in self.files[: 2 * minutes]])
            (self.root / "long.flac").write_bytes(encode_flac(pcm))
            seconds, _, megabytes = run("screen", self.root / "long.flac")
            print(f"{minutes} minutes of FLAC: {seconds:.1f} s, {megabytes:.0f} MB")

    def serve(self):
        with SingleMachine(self.folder()) as machine:
            self.load("serve", machine.start(), {"serve": machine.workers})

    def start_cluster(self, stack, workers):
        kafka = stack.enter_context(kafka_broker(self.folder(), quick_start=False))
        redis = stack.enter_context(redis_server(self.folder()))
        cluster = stack.enter_context(Cluster(self.folder(), kafka, redis))
        cluster.env["EPIVOX_PARTITIONS"] = "12"
        return cluster.start(workers, segment_ms=600_000)

    def cluster(self):
        with ExitStack() as stack:
            cluster = self.start_cluster(stack, workers=2)
            parts = {"workers": cluster.workers, "the gateway": cluster.processes[-2:-1]}
            self.load(
                "cluster",
                cluster,
                parts | {"Kafka and Redis": [cluster.kafka, cluster.redis]},
            )

    def load(self, title, deployment, parts):
        store = deployment.store
        headers = bearer(deployment.add_device("bench", "bench"))
        client = httpx.Client(base_url=deployment.gateway, headers=headers, timeout=60)

        def post(file):
            reply = client.post("/v1/screenings", data={"consent": "true"}, files={"speech": file})
            return reply.raise_for_status().json()["id"]

        def flood(files):
            wanted = sum(latencies(store).by_bucket) + len(files)
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(post, files))
            eventually(lambda: sum(latencies(store).by_bucket) == wanted, 600)

        flood(self.files[:100])  # every process has started, and Java has compiled
        alone_s = self.screen(jobs=2)[1]
        before, started = {name: cpu_s(*some) for name, some in parts.items()}, time.monotonic()
        flood(self.files)
        per_second, total_s = COUNT / (time.monotonic() - started), 0
        print(f"{title}: {per_second:.1f} a second; screen takes {1000 * alone_s:.1f} CPU ms")
        for number, (name, some) in enumerate(parts.items()):
            total_s += (cpu_s(*some) - before[name]) / COUNT
            cost = f"{1000 * total_s:.1f} CPU ms, {alone_s / total_s:.0%} of screen"
            print(f"  {'and ' * bool(number)}{name}: {cost}")

        def wait_s(file):
            """From the upload's start, so a little more than from its end."""
            started, name = time.monotonic(), post(file)
            while client.get(f"/v1/screenings/{name}").json()["status"] != "done":
                time.sleep(0.03)
            return time.monotonic() - started

        rng, waits = random.Random(0), []
        with ThreadPoolExecutor(32) as pool:
            for file in self.files:
                waits.append(pool.submit(wait_s, file))
                time.sleep(rng.expovariate(per_second / 2))
        median, high = np.quantile([one.result() for one in waits], [0.5, 0.95])
        print(f"  At half that rate, at random times: median {median:.2f} s, 95 % {high:.2f} s")

    def backlog(self):
        """It takes 10 GB of disk."""
        with ExitStack() as stack:
            cluster = self.start_cluster(stack, workers=1)
            [worker] = cluster.workers
            worker.kill()
            queue = cluster.queue
            with ThreadPoolExecutor(4) as pool:
                made = cycle(encode_wav(decode(file, max_seconds=99)) for file in self.files)
                list(
                    pool.map(
                        lambda n, f: queue.put(
                            screening(f, id=str(n), accepted_at=datetime.now(UTC))
                        ),
                        range(10_000),
                        made,
                    )
                )
            process = psutil.Process(worker.start().popen.pid)
            for wanted in range(1000, 10_001, 1000):
                peak = 0
                while sum(latencies(cluster.store).by_bucket) < wanted:
                    peak = max(peak, process.memory_info().rss)
                    time.sleep(1)
                print(f"Worker, up to screening {wanted}: {peak / 1e6:.0f} MB", flush=True)

    def page(self):
        started = time.monotonic()
        with SingleMachine(self.folder()) as machine, sync_playwright() as playwright:
            log = machine.launch("demo", "demo", "--port", 0, ready="Dashboard:").log
            print(f"demo starts in {time.monotonic() - started:.1f} s")
            flags = ["--disable-background-networking"]
            browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
            page, started = browser.new_page(), time.monotonic()
            page.goto(log.read_text().partition("Dashboard:")[2].split()[0])
            page.locator("[data-region] .spark").first.wait_for()
            print(f"The overview, with an empty cache: {time.monotonic() - started:.1f} s")
            started = time.monotonic()
            page.locator("a[data-region], [data-region] a").first.click()
            page.locator(".js-plotly-plot .main-svg").first.wait_for()
            print(f"A region's first chart: {time.monotonic() - started:.1f} s")

    def send(self):
        pcm, folder = decode(self.files[0], max_seconds=99), self.folder()
        for number in range(10_000):
            (path := folder / f"{number}.wav").write_bytes(encode_wav(pcm[number:][: 4 * RATE_HZ]))
            os.utime(path, (time.time() - 60,) * 2)
        with SingleMachine(self.folder()) as machine:
            token = machine.start().add_device("pbx", "pbx")
            for title in "10,000 files of 4 s", "The same again":
                found = run("send", folder, "--url", machine.gateway, "--token", token)
                print("{}: {:.0f} s; send used {:.0f} CPU s and {:.0f} MB".format(title, *found))
                eventually(lambda: not machine.holds_audio(), 600)


if __name__ == "__main__":
    with Bench(Path(sys.argv[1])) as bench:
        for part in sys.argv[2:] or ["cli", "serve", "cluster"]:
            getattr(bench, part)()
