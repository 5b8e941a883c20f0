"""epivox as its users run it: one machine, or a cluster."""

import re
import secrets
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
from epivox.streams.queues.kafka import KafkaQueue
from epivox.streams.queues.kafka_clients import Brokers
from epivox.streams.queues.topic import Topic
from tests.support.programs import (
    EPIVOX,
    Process,
    epivox,
    eventually,
    free_port,
    kafka_broker,
    prints,
    redis_sentinel,
    redis_server,
)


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
        with ExitStack() as stack:
            for worker in self.workers:
                stack.enter_context(worker.frozen())
            yield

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

    def readiness(self):
        """What the gateway's /readyz says is wrong, if anything."""
        reply = httpx.get(f"{self.gateway}/readyz", headers=bearer(self.analyst), timeout=40)
        assert reply.status_code in (200, 503), reply.text
        return reply.json().get("detail", "")

    def doctor(self):
        """The faults that the doctor finds, with their mends."""
        done = self.cli("doctor", check=False)
        faults = "".join(re.findall(r"FAULT.*\n.*\n", done.stdout))
        assert done.returncode == bool(faults), done.stdout + done.stderr
        return faults

    def losses(self):
        return self.get("/v1/losses")["losses"]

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
        self.kafka, self.redis = kafka, redis
        self.topic = f"test-{secrets.token_hex(4)}"
        brokers = Brokers(kafka.address.split(","))
        self.callback(brokers.close)
        self.queue = KafkaQueue(Topic(brokers, self.topic))
        self.env |= {
            "EPIVOX_KAFKA": kafka.address,
            "EPIVOX_TOPIC": self.topic,
            "EPIVOX_PARTITIONS": "4",
        }
        if isinstance(redis, ReplicatedRedis):
            self.env |= redis.sentinel.settings
            url, sentinel, password = redis.sentinel.settings.values()
            self.store = RedisStore(url, [sentinel], password)
        else:
            self.env |= {"EPIVOX_REDIS_URL": redis.url}
            self.store = RedisStore(redis.url)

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
        self.configure_topic({"segment.ms": str(segment_ms)})
        eventually(self.workers_have_joined)
        return self

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.kafka.address.split(",")))

    def configure_topic(self, configs):
        with self.admin() as admin:
            admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, self.topic, configs)])

    def workers_have_joined(self):
        name = f"{self.topic}-workers"
        with self.admin() as admin:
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
                for broker in getattr(self.kafka, "nodes", [self.kafka])
                for log in broker.data.glob(f"{self.topic}-*/*.log*")
            )
        except FileNotFoundError:
            return True


class ReplicatedRedis(ExitStack):
    """A primary, a replica and a Sentinel."""

    def __init__(self, folder):
        super().__init__()
        self.nodes = []
        for name in "first", "second":
            (folder / name).mkdir()
            options = ["--masterauth", "secret", "--repl-diskless-sync-delay", 0]
            options += ["--replicaof", "127.0.0.1", self.nodes[0].port] if self.nodes else []
            self.nodes.append(self.enter_context(redis_server(folder / name, *options)))
        self.primary, self.replica = self.nodes
        eventually(self.is_in_step)
        self.sentinel = self.enter_context(redis_sentinel(folder, self.primary))
        self.await_sentinel()

    def await_sentinel(self):
        """Wait until Sentinel has a replica that it could promote."""

        def is_promotable(one):
            return (one["flags"], one["master-link-status"]) == ("slave", "ok")

        eventually(lambda: any(map(is_promotable, self.sentinel.client.sentinel_slaves("Site"))))

    def hold_back_replica(self):
        """Fill a frozen replica's socket, which would otherwise receive a few megabytes for it."""
        for _ in range(30):
            self.primary.client.set("ballast", bytes(2**20))

    def is_in_step(self):
        return self.replica.client.info("replication").get("master_link_status") == "up"

    def await_failover(self):
        eventually(
            lambda: self.sentinel.client.sentinel_master("Site")["port"] == self.replica.port
        )
        self.primary, self.replica = self.replica, self.primary

    def restart_replica(self):
        """Start the node that was lost, as a replica of the new primary."""
        self.replica.command += ["--replicaof", "127.0.0.1", self.primary.port]
        self.replica.start()
        eventually(self.is_in_step)


class ThreeBrokers(ExitStack):
    def __init__(self, folder):
        super().__init__()
        controllers, self.nodes = [free_port() for _ in range(3)], []
        for node in 1, 2, 3:
            (folder / str(node)).mkdir()
            self.nodes.append(kafka_broker(folder / str(node), node=node, controllers=controllers))
        for broker in self.nodes:  # none is ready before two are running
            broker.spawn()
            self.callback(broker.kill)
        for broker in self.nodes:
            eventually(lambda one=broker: one.ready(one), 180)
        self.address = ",".join(one.address for one in self.nodes)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
