import logging
import os
from pathlib import Path

import numpy as np
import pytest
import redis
from hypothesis import settings
from playwright.sync_api import sync_playwright

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.model.loading import load_screener
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from tests.intake.callers import write_tones
from tests.support.builders import hiss, new_store, speak, wav
from tests.support.deployments import Cluster, SingleMachine
from tests.support.programs import ROOT, kafka_broker, program, redis_server
from tests.support.released import unpack_release

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # other test processes need the other cores
# Python 3.11 can crash if such a thread formats a traceback while pytest parses a module.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


CORPORA = Path(os.environ.get("EPIVOX_CORPORA", ROOT.parent / "shared")).resolve() / "corpora"


LONGEST = (
    *("test_kafka_going_back", "test_failover", "test_faults", "test_stores", "test_clocks"),
    *("test_training", "test_packaging", "test_pipeline", "test_model_folders"),
)


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no core is idle at the end."""
    items.sort(key=lambda item: item.path.stem not in LONGEST)


@pytest.fixture(scope="session")
def corpora():
    if not CORPORA.is_dir():
        pytest.skip("needs real recordings: set EPIVOX_CORPORA")
    return CORPORA


@pytest.fixture(scope="session")
def voice(generated):
    """A file of speech: a real person's where the corpora are at hand."""
    return min(CORPORA.glob("pvqd/audio/*-speech.opus"), default=generated[0])


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """Files of twelve synthetic voices, one of silence and one of noise."""
    folder = tmp_path_factory.mktemp("generated")
    for number, samples in enumerate([*map(speak, range(12)), 0 * hiss(8), hiss(8)]):
        (folder / f"{number:02}.wav").write_bytes(wav(samples))
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def speech(voice):
    """A minute of one person talking."""
    return np.resize(read_audio(voice), 60 * RATE_HZ)


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """A site's own prompts in format 1, as short tones, which a test can tell apart by ear."""
    return write_tones(tmp_path_factory.mktemp("tones"), version=1)


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The command that runs the released epivox."""
    return unpack_release(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def screener():
    return load_screener("hoarseness")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with kafka_broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return new_store(SqliteStore(tmp_path / "epivox.sqlite"))
    url = request.getfixturevalue("shared_redis").url
    redis.Redis.from_url(url).flushall()
    return new_store(RedisStore(url))


@pytest.fixture(scope="session")
def single_machine(tmp_path_factory, tones):
    with SingleMachine(tmp_path_factory.mktemp("serve")) as deployment:
        deployment.env |= {"EPIVOX_PROMPTS": str(tones), "EPIVOX_KEEP_AUDIO_DAYS": "90"}
        yield deployment.start()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, kafka, tones):
    folder = tmp_path_factory.mktemp("cluster")
    with redis_server(folder) as server, Cluster(folder, kafka, server) as deployment:
        deployment.env |= {"EPIVOX_PROMPTS": str(tones), "EPIVOX_KEEP_AUDIO_DAYS": "90"}
        yield deployment.start()


@pytest.fixture(params=["single_machine", "cluster"])
def deployment(request):
    """Shared between tests, so each test uses regions and devices of its own."""
    (deployment := request.getfixturevalue(request.param)).forget_sounds()
    return deployment


@pytest.fixture(autouse=True)
def _forget_sounds(request):
    """A shared deployment must not take one test's audio for a copy of another's."""
    for name in {"single_machine", "cluster", "service"} & set(request.fixturenames):
        request.getfixturevalue(name).forget_sounds()


@pytest.fixture(scope="module")
def browser():
    """While Playwright runs, its event loop stops `asyncio.run` in the same thread."""
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    flags += ["--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """Fails its test on a script error, or on a request to another host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    yield page
    page.close()
    assert not faults
