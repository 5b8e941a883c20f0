import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.deployments import SingleMachine, bearer
from tests.surveillance.agency import Agency


@pytest.fixture
def agency(store):
    with Agency(store) as agency:
        yield agency


@pytest.fixture
def receiver():
    """A web server on loopback. It keeps its requests, and answers what `answer` returns."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            server.requests.append(self)
            status, reply = server.answer(self)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_PUT = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda _: (200, {})
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """`epivox demo`, told to use a folder that holds real data."""
    with SingleMachine(tmp_path_factory.mktemp("demo")) as machine:
        machine.add_device("real", "real")
        process = machine.launch("demo", "demo", "--port", 0, ready="Dashboard:")
        link = re.search(r"Dashboard: (\S+)/#code=(\S+)", process.log.read_text())
        machine.dashboard = link[1]
        machine.analyst = httpx.post(f"{link[1]}/v1/sign-in", headers=bearer(link[2])).json()[
            "token"
        ]
        machine.data = machine.folder / "data" / "demo"
        yield machine
