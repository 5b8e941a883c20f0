"""A gateway and a worker in the test's own process, so that a test can change their times."""

import secrets
import socket
import threading
from collections import Counter
from contextlib import ExitStack, suppress

import uvicorn

from epivox.messages import referral_code
from epivox.model.loading import load_screener
from epivox.store.base import ONLY
from epivox.store.cell_key import OUTCOMES
from epivox.store.counts import CellQuery, read_cells
from epivox.store.records import Device, Grant
from epivox.store.sqlite import SqliteStore
from epivox.streams.gateway.browser import browser_routes
from epivox.streams.gateway.intake import Intake
from epivox.streams.gateway.routes import gateway_routes
from epivox.streams.queues.spool import Spool
from epivox.streams.visit.prompt_files import find_prompt_files
from epivox.streams.visit.prompts import ENGLISH, SPANISH, english, read_prompts
from epivox.surveillance.access import issue_token
from epivox.surveillance.devices import register_device
from epivox.web import create_app
from epivox.workers.scoring import Scorer
from epivox.workers.screeners import OwnModel, Screeners
from tests.support.builders import new_store
from tests.support.programs import eventually, free_port


def right_to_left():
    """English, with enough of its texts replaced by Arabic to see which way each runs."""
    screen = {"title": "فحص الصوت", "agree": "أوافق", "bad_code": "يتكون الرمز من 12 حرفًا ورقمًا."}
    spoken = {"consent": "تستمع هذه الخدمة إلى علامات المرض في الأصوات. لا يمكنها تشخيص حالتك."}
    texts = {"screen": english().screen | screen, "spoken": english().spoken | spoken}
    return english().model_copy(update={"language": "ar", "name": "العربية", **texts})


class Site(ExitStack):
    """It runs the three shipped models, and offers English, Spanish and Arabic."""

    def __init__(self, folder):
        super().__init__()
        self.store, self.spool = new_store(SqliteStore(folder / "db")), Spool(folder / "spool")
        models = [OwnModel(load_screener(one)) for one in ("hoarseness", "covid-cough", "symptoms")]
        screeners = Screeners(self.store, models)
        screeners.announce()
        self._scorer = Scorer(self.store, screeners)
        languages = [english(), read_prompts(SPANISH), right_to_left()]
        self.intake = Intake(self.store, self.spool, languages)
        self.port = free_port()
        self.gateway = f"http://127.0.0.1:{self.port}"
        self.scoring = threading.Lock()
        """Whoever holds this keeps the worker from scoring."""
        self._closed = threading.Event()
        threading.Thread(target=self._score, daemon=True).start()
        self.callback(self._closed.set)
        self.start()
        self.callback(self.stop)

    def _score(self):
        while not self._closed.wait(0.1):
            with self.scoring:
                self.spool.drain(self._scorer.handle)

    def start(self):
        recordings = {"en": find_prompt_files(ENGLISH, english())}
        app = create_app(gateway_routes(self.intake), browser_routes(self.intake, recordings))
        config = uvicorn.Config(app, port=self.port, log_config=None, ws_per_message_deflate=False)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def add_device(self):
        """Return the token of a device in a new region, and that region."""
        name = secrets.token_hex(4)
        self.store.sound_key.delete(ONLY)  # one test's audio is no copy of another's
        register_device(self.store, Device(name=name, region=name, channel="browser"), None)
        return issue_token(self.store, Grant(name=name, role="device")), name

    def await_idle(self):
        """Wait until every visit has ended, and whatever it submitted has been scored."""
        eventually(lambda: self.intake.lines._free == self.intake.max_calls)
        eventually(lambda: not self.spool.waiting())

    def counts(self, region, model):
        rows = read_cells(self.store, CellQuery([region], where={"model": model})).counts
        total = Counter()
        for row in rows:
            total.update(dict(zip(OUTCOMES, map(int, row), strict=False)))
        return +total

    def results(self, region):
        """Return the results that count in a region, by referral code."""
        return {
            referral_code(key): result
            for key, result in self.store.results.all().items()
            if result.entries and result.entries[0].cell.region == region
        }


class Cable:
    """A network between a browser and a port of this machine, which a test can damage."""

    def __init__(self, port):
        self._port, self._ends = port, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.loses = lambda data: False
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                self._ends.append(near)
                try:
                    self._ends.append(far := socket.create_connection(("127.0.0.1", self._port)))
                except OSError:
                    near.close()
                    continue
                for pair in (near, far), (far, near):
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                if not self.loses(data):
                    sink.sendall(data)
        with suppress(OSError):
            if not self.loses(b""):
                sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for end in list(self._ends):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        for end in [self._listener, *self._ends]:
            end.close()
