import json

import pytest

from epivox.store.records import Region
from tests.intake.callers import PUBLIC_URL, TWILIO_TOKEN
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
