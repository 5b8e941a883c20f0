"""Real programs, started on loopback and stopped again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import redis
import trustme
import yaml
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
_QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]  # at some cost in throughput
EPIVOX = [sys.executable, "-m", "epivox"]


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name):
    return shutil.which(name) or missing(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(check, seconds=90):
    """Return the check's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"{check} stayed false for {seconds} s"
        time.sleep(0.1)
    return value


def clean_env(**extra):
    """The caller's environment without its own epivox settings."""
    return {k: v for k, v in os.environ.items() if not k.startswith("EPIVOX_")} | extra


def epivox(*args, env=None, check=True, command=EPIVOX, cwd=None):
    done = subprocess.run(
        [*command, *map(str, args)],
        env=clean_env(**env or {}),
        cwd=cwd or ROOT / "tests",
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


class Process:
    """A server that can be killed and started again. It is up when `ready` is true."""

    def __init__(self, command, log, ready, env=None):
        self.command, self.log, self.ready, self.env = command, log, ready, env or {}
        self.popen = None

    def spawn(self, mode="a"):
        with self.log.open(mode) as log:
            self.popen = subprocess.Popen(
                list(map(str, self.command)),
                env=clean_env(**self.env),
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def start(self):
        self.spawn("w")
        try:
            eventually(self._is_up)
        except BaseException:
            self.kill()
            raise
        return self

    def _is_up(self):
        assert self.popen.poll() is None, self.log.read_text()
        return self.ready(self)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    @contextmanager
    def frozen(self):
        self.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.popen.send_signal(signal.SIGCONT)

    def copy_disk(self):
        """Copy a server's `data`, and return a function that restarts it from that copy."""
        copy = Path(tempfile.mkdtemp(dir=self.data.parent)) / "copy"
        with self.frozen():
            subprocess.run(["cp", "-a", self.data, copy], check=True)
        return lambda: self.replace_disk(lambda: copy.rename(self.data))

    def replace_disk(self, fill=None):
        """Restart a server on a new disk."""
        self.kill()
        shutil.rmtree(self.data)
        (fill or self.format_disk)()
        self.start()

    def format_disk(self):
        pass

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def prints(text):
    return lambda process: text in process.log.read_text()


def listens(port):
    def ready(_):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    return ready


def certificates(folder):
    """The files of a new authority, and of a key and certificate for loopback from it."""
    authority, ca, pem = trustme.CA(), folder / "ca.pem", folder / "server.pem"
    authority.cert_pem.write_to_path(ca)
    issued = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # for Java
    pem.write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())
    return ca, pem


def redis_server(folder, *options):
    """Redis with the compose file's own arguments, and a second port with TLS."""
    port, tls_port, (ca, pem) = free_port(), free_port(), certificates(folder)
    url = f"redis://:secret@127.0.0.1:{port}"
    args = ["secret" if arg.startswith("${") else arg for arg in COMPOSE["redis"]["command"][1:]]

    def ready(_):
        try:
            return redis.Redis.from_url(url).ping()
        except redis.RedisError:
            return False

    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, *args]
    command += ["--tls-port", tls_port, "--tls-cert-file", pem, "--tls-key-file", pem]
    command += ["--tls-auth-clients", "no", *options]
    process = Process(command, folder / "redis.log", ready)
    process.url, process.tls_url = url, f"rediss://:secret@127.0.0.1:{tls_port}?ssl_ca_certs={ca}"
    process.port, process.data = port, folder / "appendonlydir"
    process.client = redis.Redis.from_url(url)
    return process


def redis_sentinel(folder, primary):
    """One Sentinel, which knows the primary as `Site` and replaces it after three seconds."""
    port, config = free_port(), folder / "sentinel.conf"
    config.write_text(f"""
bind 127.0.0.1
port {port}
requirepass watchword
sentinel monitor Site 127.0.0.1 {primary.port} 1
sentinel auth-pass Site secret
sentinel down-after-milliseconds Site 3000
sentinel failover-timeout Site 10000
""")
    command = [program("redis-server"), config, "--sentinel"]
    process = Process(command, folder / "sentinel.log", listens(port))
    process.client = redis.Redis("127.0.0.1", port, password="watchword")
    process.settings = {
        "EPIVOX_REDIS_URL": "redis://:secret@Site",
        "EPIVOX_REDIS_SENTINELS": f"127.0.0.1:{port}",
        "EPIVOX_REDIS_SENTINEL_PASSWORD": "watchword",
    }
    return process


def kafka_broker(folder, quick_start=True, node=1, controllers=None):
    """Apache Kafka with the compose file's own settings, but for addresses and the folder.

    A second listener takes SASL over TLS, from the user `epivox` with the password `secret`.
    In a cluster, `controllers` has each node's port for the controllers.
    """
    jars = ROOT / ".tools" / "kafka"
    if not jars.is_dir():
        missing("Apache Kafka (tests/install-programs.sh)")
    port, controllers = free_port(), controllers or [free_port()]
    settings = "\n".join(
        f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={value}"
        for name, value in COMPOSE["kafka"]["environment"].items()
    )
    for there, here in {
        "kafka:9092": f"127.0.0.1:{port}",
        "kafka:9093": f"127.0.0.1:{controllers[node - 1]}",
        "/var/lib/kafka/data": str(folder / "data"),
    }.items():
        settings = settings.replace(there, here)
    secure, (ca, pem) = f"127.0.0.1:{free_port()}", certificates(folder)
    settings = settings.replace("listeners=", f"listeners=SASL_SSL://{secure},")
    settings = settings.replace("protocol.map=", "protocol.map=SASL_SSL:SASL_SSL,")
    settings += f"""
node.id={node}
controller.quorum.voters={",".join(f"{n}@127.0.0.1:{at}" for n, at in enumerate(controllers, 1))}
offsets.topic.replication.factor={len(controllers)}
ssl.keystore.type=PEM
ssl.keystore.location={pem}
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\\
  org.apache.kafka.common.security.scram.ScramLoginModule required;
"""
    config = folder / "server.properties"
    config.write_text(settings)
    java = [program("java"), "-Xmx512m", "-cp", f"{jars}/*"]
    java += _QUICK_START * quick_start
    storage = ["kafka.tools.StorageTool", "format", "-t", "ZXBpdm94LXRlc3QtYnJrcg", "-c", config]
    storage += ["--add-scram", "SCRAM-SHA-512=[name=epivox,password=secret]"]
    process = Process([*java, "kafka.Kafka", config], folder / "kafka.log", listens(port))
    process.address, process.data = f"127.0.0.1:{port}", folder / "data"
    process.secure_address, process.ca = secure, ca
    process.format_disk = partial(
        subprocess.run, [*java, *storage], check=True, capture_output=True
    )
    process.format_disk()
    return process
