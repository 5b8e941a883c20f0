"""Past each limit the refusal is quick, and says when to come back."""

import resource
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import tenacity
import uvicorn

from epivox.audio import RATE_HZ
from epivox.audio.codec import encode_flac
from epivox.client import Client
from epivox.streams.gateway import limits
from epivox.streams.queues.spool import Spool
from epivox.web import connections, create_app
from tests.support.builders import hiss, wav
from tests.support.deployments import SingleMachine
from tests.support.programs import eventually
from tests.test_gateway import Gateway


def test_a_flood_under_caps_on_memory_and_time_harms_nothing(tmp_path, generated):
    large = wav(np.zeros((48_000 * 160, 4), np.int16), 48_000)  # 61 MB
    bomb = encode_flac(np.zeros(3600 * RATE_HZ, np.int16))  # an hour in 200 kB
    with SingleMachine(tmp_path) as machine:
        token = machine.start().add_device("flood", "flood")
        server = psutil.Process(machine.workers[0].popen.pid)
        for process in server, *server.children():
            process.rlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
            process.rlimit(resource.RLIMIT_CPU, (60, 60))

        with ThreadPoolExecutor(24) as pool:
            replies = list(pool.map(lambda n: machine.post(token, large, id=str(n)), range(24)))
            bombs = list(pool.map(lambda _: machine.post(token, bomb), range(8)))
        assert {(one.status_code, "Retry-After" in one.headers) for one in replies} == {
            (202, False),
            (429, True),
        }
        assert all("longer than 300 s" in one.text for one in bombs)
        nested = httpx.post(f"{machine.gateway}/v1/exclusions", content=b"[]," * 10**7)
        assert nested.status_code == 413

        ids = [one.json()["id"] for one in replies if one.status_code == 202]
        machine.answers(token, ids + machine.send(token, generated[6:7]))
        assert machine.counts("flood") == {"screened": 1, "flagged": 0, "unusable": len(ids)}
        assert "Traceback" not in machine.workers[0].log.read_text()
        assert machine.metrics()["epivox_http_replies_total", "429"] == 24 - len(ids)


def test_a_device_that_writes_too_fast_waits_and_others_do_not(tmp_path, screener, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic, clock.sleep = lambda: clock.now, lambda s: setattr(clock, "now", clock.now + s)
    for module in limits, tenacity.nap:
        monkeypatch.setattr(module, "time", clock)
    gateway = Gateway(tmp_path, screener)
    gateway.intake.rate_limiter = limits.RateLimiter(2)
    *_, refusal = replies = [gateway.post() for _ in range(3)]
    assert [one.status_code for one in replies] == [202, 202, 429]
    assert refusal.headers["Retry-After"] == "60"
    assert gateway.post(client=gateway.device("other")).status_code == 202

    patient = Client("http://127.0.0.1", "unused")
    patient._http = gateway.client
    assert patient.submit(wav(hiss(1)), consent=True)
    assert len(gateway.queued()) == 4


def test_the_spool_leaves_room_for_the_store(tmp_path, screener, monkeypatch):
    gateway = Gateway(tmp_path, screener)
    gateway.intake.queue = Spool(tmp_path / "spool", beside_store=True)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**10, free=10**8))
    assert gateway.post().status_code == 503
    assert not gateway.queued()


def test_connections_are_limited_and_idle_ones_are_closed(monkeypatch):
    monkeypatch.setattr(connections.Connection, "limit", 3)
    monkeypatch.setattr(connections, "_STALLED_S", 3)
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        address = listener.getsockname()
        server = uvicorn.Server(
            uvicorn.Config(create_app(), http=connections.Connection, log_config=None)
        )
        threading.Thread(target=server.run, args=[[listener.dup()]], daemon=True).start()
        stack.callback(setattr, server, "should_exit", True)
        web = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{address[1]}"))
        eventually(lambda: server.started)

        idle = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(3)]
        idle[0].sendall(b"GET /healthz HTTP/1.1\r\nHost:")
        refusal = web.get("/healthz")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "2")
        for one in idle:
            with suppress(ConnectionResetError):
                assert one.recv(1) == b""
        assert web.get("/healthz").status_code == 200
