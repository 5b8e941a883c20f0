"""Sending screenings while everything that holds them is killed, frozen and starved of disk."""

import os
import random
import resource
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx
import psutil
from more_itertools import divide
from tqdm import tqdm

from epivox.audio import RATE_HZ
from epivox.messages import referral_code, screening_key
from epivox.retries import retrying
from tests.operations.hooks.sitecustomize import DEADLY_SAMPLES
from tests.support.builders import hiss, speak, variant, wav
from tests.support.deployments import Cluster, bearer
from tests.support.programs import Process, eventually

REGIONS = "fault-a", "fault-b", "fault-c"
_HOOKS = [str(Path(__file__).parent / "hooks"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
HOOKED = {"PYTHONPATH": os.pathsep.join(filter(None, _HOOKS))}


def wrong_clock(days):
    """The environment in which a program's clock is this many days ahead."""
    return HOOKED | {"DAYS_AHEAD": str(days)}


def visits(count, seed):
    """Two seconds of a synthetic voice or of noise, from one of three regions and ten days."""
    rng, noon = random.Random(seed), datetime.now(UTC).replace(hour=12, minute=0)
    sounds = [pcm[: 2 * RATE_HZ] for pcm in (*map(speak, range(10)), hiss(2))]
    days = [(noon - timedelta(ago)).isoformat() for ago in range(1, 11)]
    return [
        (f"v{n}", rng.choice(REGIONS), rng.choice(days), variant(rng.choice(sounds), n))
        for n in range(count)
    ]


class Sender:
    """Does what the docs ask of a device: it sends again until it gets a 202, and then stops."""

    def __init__(self, deployment):
        self.deployment, self.replies = deployment, Counter()
        self.tokens = {region: deployment.add_device(region, region) for region in REGIONS}
        self.client = httpx.Client(base_url=deployment.gateway, timeout=40)

    def send(self, visit):
        name, region, day, sound = visit
        form = {"id": name, "consent": "true", "recorded_at": day}
        request = {
            "data": form,
            "files": {"sentence": sound},
            "headers": bearer(self.tokens[region]),
        }
        while True:
            try:
                reply = self.client.post("/v1/screenings", **request)
            except httpx.TransportError:
                self.replies["no reply"] += 1
            else:
                self.replies[reply.status_code] += 1
                if reply.status_code == 202:
                    return
                assert (reply.status_code, "Retry-After" in reply.headers) == (503, True), (
                    reply.text
                )
            time.sleep(0.5)

    def send_all(self, visits):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.send, visits))

    def result(self, name, region):
        def done():
            with suppress(httpx.TransportError):
                path, token = f"/v1/screenings/{name}", self.tokens[region]
                answer = self.client.get(path, headers=bearer(token)).json()
                return answer.get("status") == "done" and answer

        return eventually(done, 300)

    def results(self, visits):
        return [self.result(name, region)["results"] for name, region, *_ in visits]

    def lost(self, visits):
        """Wait until each is counted or reported as lost, and return those that are lost."""
        return [visit for visit in visits if self.result(*visit[:2])["rejected"]]

    def rates(self):
        rows = [
            r for code in REGIONS for r in self.deployment.get("/v1/rates", region=code)["rows"]
        ]
        return [row | {"revised": None} for row in rows]  # a run may pass midnight


def counted(rates):
    return sum(row["screened"] + row["unusable"] for row in rates)


def undisturbed(deployment, sent):
    sender = Sender(deployment)
    sender.send_all(sent)
    return sender.results(sent), sender.rates()


class Storm:
    """A supervisor starts again whatever has ended, as `restart:` in the compose file does.

    A fault strikes while a batch is on its way. A disaster sends its batch itself, since it has a
    before and an after. Only one that destroys a disk may lose anything.
    """

    def __init__(self, deployment, seed, freeze_s, outage_s=0):
        self.deployment, self.rng, self.outage_s = deployment, random.Random(seed), outage_s
        self.freeze_s = freeze_s
        self.done, self.restarts, self.losses = Counter(), Counter(), Counter()
        self.targets = {"serve": deployment.workers}
        if isinstance(deployment, Cluster):
            self.targets = {
                "worker": deployment.workers,
                "gateway": deployment.processes[-2:-1],
                "kafka": getattr(deployment.kafka, "nodes", [deployment.kafka]),
            }
            if isinstance(deployment.redis, Process):
                self.targets["redis"] = [deployment.redis]
        self._held_down, self._over = [], threading.Event()
        self._supervising = threading.Lock()

    def run(self, sent, rounds, disasters=()):
        """Return each screening's results, and the rates. Each round has every fault once."""
        faults = [
            partial(fault, role)
            for fault in (self.kill, self.stop, self.freeze, self.fill_disk)
            for role in self.targets
            if fault != self.fill_disk or role in ("serve", "kafka", "redis")
        ]
        faults += [self.add_worker, self.remove_worker] if "worker" in self.targets else []
        steps = [partial(self._strike, fault) for fault in faults]
        steps += [partial(self._suffer, disaster) for disaster in disasters]
        plan = [one for _ in range(rounds) for one in self.rng.sample(steps, len(steps))]
        if self.outage_s:
            plan.insert(len(plan) // 2, partial(self._strike, self.long_outage))
        sender = self.sender = Sender(self.deployment)
        deadly = "deadly", *sent[0][1:3], wav(hiss(1)[:DEADLY_SAMPLES])
        self._unchecked = []

        with self._supervised():
            sender.send(deadly)
            if disasters:  # else one might destroy it
                sender.result(*deadly[:2])
            for number, step in enumerate(tqdm(plan, disable=None)):
                step(sent[number :: len(plan)])
            assert not sender.lost(self._unchecked)
            assert "crashed 3 times" in sender.result(*deadly[:2])["rejected"]
            self.counted_before_resending = counted(sender.rates())
            if disasters:
                sender.send_all(sent)
            answers = sender.results(sent)
            self._await_recovery()
        return answers, sender.rates()

    @contextmanager
    def held_down(self, *processes):
        """Keep the supervisor away from these."""
        with self._supervising:
            self._held_down = processes
        yield
        self._held_down = []

    def _strike(self, fault, batch):
        with ThreadPoolExecutor(4) as pool:
            with self.deployment.paused():  # so that the fault also finds a backlog
                again = self.rng.sample(batch, len(batch) // 20)
                sending = pool.map(self.sender.send, batch + again)
                time.sleep(0.2 if "worker" in self.targets else 0)
            time.sleep(self.rng.uniform(0, 0.1))
            fault()
            list(sending)
        self._unchecked += batch

    def _suffer(self, disaster, batch):
        assert not self.sender.lost(self._unchecked)
        self._unchecked = []
        for process in (one for some in self.targets.values() for one in some):
            eventually(lambda one=process: one.popen.poll() is None)
        self.done[disaster.__name__] += 1
        destroyed = disaster(self, *(list(part) for part in divide(3, batch))) or []
        # Nothing may be pending then, since a report can come before the audio has been found.
        eventually(lambda: not self._ask(self.deployment.store.pending.count), 300)
        lost = self.sender.lost(batch)
        assert all(visit in destroyed for visit in lost), disaster.__name__
        codes = {referral_code(screening_key(region, name)) for name, region, *_ in lost}
        assert codes <= set(self.deployment.cli("losses").stdout.split())
        self.losses[disaster.__name__] += len(lost)

    def _ask(self, question):
        return retrying(question, pause_s=1, limit_s=120)()

    def kill(self, role):
        self._choose("kill -9", role).kill()

    def stop(self, role):
        process = self._choose("restart", role)
        with suppress(psutil.NoSuchProcess):
            process.terminate()

    def freeze(self, role):
        process = self._choose("freeze", role)
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            time.sleep(self.rng.uniform(0.3, 1) * self.freeze_s)
            process.resume()

    def fill_disk(self, role):
        """A limit on the size of files makes every write fail."""
        process = self._choose("full disk", role)
        for size in 0, resource.RLIM_INFINITY:
            with suppress(psutil.NoSuchProcess):
                for one in process, *process.children():
                    one.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
            time.sleep(0 if size else 2)

    def add_worker(self):
        self.done["add", "worker"] += 1
        first = self.targets["worker"][0]
        log = first.log.with_name(f"added{self.done['add', 'worker']}.log")
        worker = Process(first.command, log, None, first.env)
        worker.spawn()
        self.deployment.callback(worker.kill)
        self.targets["worker"].append(worker)

    def remove_worker(self):
        if len(self.targets["worker"]) > 1:
            self.done["remove", "worker"] += 1
            self.targets["worker"].pop().popen.terminate()

    def long_outage(self):
        with self.held_down(self.deployment.redis):
            self.kill("redis")
            time.sleep(self.outage_s)

    def _choose(self, fault, role):
        self.done[fault, role] += 1
        process = self.rng.choice(self.targets[role])
        eventually(lambda: process.popen.poll() is None)
        return psutil.Process(process.popen.pid)

    @contextmanager
    def _supervised(self):
        def supervise():
            while not self._over.wait(0.5):
                with self._supervising:
                    for role, processes in self.targets.items():
                        for process in list(processes):
                            if process.popen.poll() is not None and process not in self._held_down:
                                self.restarts[role] += 1
                                process.spawn()

        thread = threading.Thread(target=supervise)
        thread.start()
        try:
            yield
        finally:
            self._over.set()
            thread.join()

    def _await_recovery(self):
        """Every worker is back in the group, and no audio is left."""
        deployment = self.deployment
        if "worker" in self.targets:
            eventually(deployment.workers_have_joined, 180)
            deployment.configure_topic({"segment.ms": "2000"})  # a new topic waits ten minutes
        eventually(lambda: not deployment.holds_audio(), 180)
