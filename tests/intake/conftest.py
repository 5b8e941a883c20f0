import json

import numpy as np
import pytest

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.store.records import Region
from tests.conftest import CORPORA
from tests.intake.callers import PUBLIC_URL, TWILIO_TOKEN
from tests.intake.sites import Site
from tests.intake.virtual_microphone import VirtualMicrophone
from tests.support.builders import hiss
from tests.support.deployments import SingleMachine
from tests.support.programs import free_port


@pytest.fixture(scope="session")
def service(tmp_path_factory, tones):
    """`epivox serve` with every way in. Each test uses regions and devices of its own."""
    with SingleMachine(tmp_path_factory.mktemp("intake")) as machine:
        machine.audiosocket_port = free_port()
        machine.env |= {
            "EPIVOX_MODELS": "hoarseness",
            "EPIVOX_PROMPTS": str(tones),
            "EPIVOX_PUBLIC_URL": PUBLIC_URL,
            "EPIVOX_TWILIO_AUTH_TOKEN": TWILIO_TOKEN,
            "EPIVOX_AUDIOSOCKET_PORT": str(machine.audiosocket_port),
            "EPIVOX_DIALLED_REGIONS": json.dumps({"+1 202 555 0199": "harbour"}),
            "EPIVOX_KEYPAD_REGIONS": json.dumps({"12": "hills", "9": "abroad"}),
        }
        machine.start()
        machine.line_token = machine.add_device("line", "county")
        for code in "harbour", "hills", "coast", "lakes", "moors":
            machine.store.regions.put(code, Region(code=code, timezone="UTC", parent="county"))
        yield machine


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="session")
def cough():
    """Coughs: a real person's where the corpora are at hand."""
    if path := min(CORPORA.glob("coswara/audio/*/cough-heavy.opus"), default=None):
        return read_audio(path)
    return np.tile(np.pad(hiss(0.3), (RATE_HZ // 4, 0)), 3)


@pytest.fixture
def microphone(tmp_path_factory):
    with VirtualMicrophone(tmp_path_factory.mktemp("mic")) as microphone:
        microphone.plug_in()
        yield microphone
