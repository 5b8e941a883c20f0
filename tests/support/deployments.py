"""epivox as its users run it: one machine, or a cluster."""

import re
import secrets
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property

import httpx
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType
from prometheus_client.parser import text_string_to_metric_families

from epivox.store.base import ONLY
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from tests.support.programs import EPIVOX, Process, epivox, eventually, free_port, prints


class Deployment(ExitStack):
    def __init__(self, folder, command=EPIVOX):
        super().__init__()
        self.folder, self.command, self.data = folder, command, folder / "data"
        (folder / "tmp").mkdir(exist_ok=True)
        self.env = {"EPIVOX_DATA": str(self.data), "TMPDIR": str(folder / "tmp")}

    def launch(self, name, *args, ready):
        log = self.folder / f"{name}.log"
        return self.enter_context(Process([*self.command, *args], log, prints(ready), self.env))

    @contextmanager
    def paused(self):
        """Freeze the workers, so that a backlog forms."""
        for worker in self.workers:
            worker.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for worker in self.workers:
                worker.popen.send_signal(signal.SIGCONT)

    def cli(self, *args, **options):
        return epivox(*args, env=self.env, command=self.command, cwd=self.folder, **options)

    def forget_sounds(self):
        self.store.sound_key.delete(ONLY)

    def add_device(self, name, region):
        return self.cli("device", "add", name, "--region", region).stdout.splitlines()[-1]

    def add_token(self, role):
        return self.cli("token", "add", role, "--role", role).stdout.splitlines()[-1]

    @cached_property
    def analyst(self):
        return self.add_token("analyst")

    @property
    def link(self):
        return f"{self.dashboard}/#token={self.analyst}"

    def get(self, path, **query):
        reply = httpx.get(self.dashboard + path, params=query, headers=bearer(self.analyst))
        return reply.raise_for_status().json()

    def metrics(self):
        """The gateway's samples, by name and then labels."""
        reply = httpx.get(f"{self.gateway}/metrics", headers=bearer(self.analyst), timeout=30)
        families = text_string_to_metric_families(reply.raise_for_status().text)
        return {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}

    def counts(self, region):
        total = Counter()
        for row in self.get("/v1/rates", region=region, model="hoarseness")["rows"]:
            total.update({name: row[name] for name in ("screened", "flagged", "unusable")})
        return total

    def send(self, token, files):
        """Return the ids."""
        sent = self.cli("send", *files, "--url", self.gateway, "--token", token)
        return re.findall(r", id (\S+)", sent.stdout)

    def post(self, token, audio, **fields):
        return httpx.post(
            f"{self.gateway}/v1/screenings",
            headers=bearer(token),
            data={"consent": "true", **fields},
            files={"speech": audio},
            timeout=30,
        )

    def answers(self, token, ids):
        """Wait until each is done."""
        with httpx.Client(base_url=self.gateway, headers=bearer(token)) as client:

            def done(screening_id):
                answer = client.get(f"/v1/screenings/{screening_id}").json()
                return answer.get("status") == "done" and answer

            return [eventually(lambda i=i: done(i)) for i in ids]


class SingleMachine(Deployment):
    def __init__(self, folder, command=EPIVOX):
        super().__init__(folder, command)
        self.spool = self.data / "spool"

    @cached_property
    def store(self):
        return SqliteStore(self.data / "epivox.sqlite")

    def start(self):
        port = free_port()
        self.gateway = self.dashboard = f"http://127.0.0.1:{port}"
        self.workers = [self.launch("serve", "serve", "--port", port, ready="Dashboard:")]
        self.processes = self.workers
        self.printed_link = re.search(r"Dashboard: (\S+)", self.workers[0].log.read_text())[1]
        return self

    def produce(self, *messages):
        for message in messages:
            path = self.folder / "message"
            path.write_bytes(message)
            path.rename(self.spool / f"{time.time_ns():020}.screening")

    def holds_audio(self):
        return any(self.spool.glob("*.screening"))


class Cluster(Deployment):
    def __init__(self, folder, kafka, redis):
        super().__init__(folder)
        self.kafka, self.redis, self.store = kafka, redis, RedisStore(redis.url)
        self.topic = f"test-{secrets.token_hex(4)}"
        self.env |= {
            "EPIVOX_KAFKA": kafka.address,
            "EPIVOX_REDIS_URL": redis.url,
            "EPIVOX_TOPIC": self.topic,
            "EPIVOX_PARTITIONS": "4",
        }

    def start(self, workers=2, segment_ms=2000):
        ports = free_port(), free_port()
        self.gateway, self.dashboard = (f"http://127.0.0.1:{port}" for port in ports)
        self.workers = [
            self.launch(f"worker{i}", "worker", ready="Worker:") for i in range(workers)
        ]
        self.processes = [
            *self.workers,
            self.launch("gateway", "gateway", "--port", ports[0], ready="Gateway:"),
            self.launch("dashboard", "dashboard", "--port", ports[1], ready="Dashboard:"),
        ]
        with closing(KafkaAdminClient(bootstrap_servers=self.kafka.address)) as admin:
            quick = ConfigResource(
                ConfigResourceType.TOPIC, self.topic, {"segment.ms": str(segment_ms)}
            )
            admin.alter_configs([quick])
        eventually(self.workers_have_joined)
        return self

    def workers_have_joined(self):
        name = f"{self.topic}-workers"
        with closing(KafkaAdminClient(bootstrap_servers=self.kafka.address)) as admin:
            group = admin.describe_groups([name])[name]
        return group["group_state"] == "Stable" and len(group["members"]) == len(self.workers)

    def produce(self, *messages):
        with closing(KafkaProducer(bootstrap_servers=self.kafka.address)) as producer:
            for message in messages:
                producer.send(self.topic, message, key=b"one partition").get(30)

    def holds_audio(self):
        """Look at the broker's own files."""
        try:
            return any(
                b"WAVEfmt" in log.read_bytes()
                for log in self.kafka.data.glob(f"{self.topic}-*/*.log*")
            )
        except FileNotFoundError:
            return True


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
