import os
import pty
import re
import signal
import subprocess
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from epivox import __version__
from epivox.audio import RATE_HZ
from epivox.audio.codec import decode
from epivox.client import Client
from epivox.messages import Screening, referral_code
from epivox.store.sqlite import SqliteStore
from epivox.streams.kiosk import capture
from epivox.streams.kiosk.outbox import Outbox
from tests.intake.callers import keyed_in
from tests.intake.sites import Cable
from tests.support.builders import screening, wav
from tests.support.deployments import SingleMachine
from tests.support.programs import EPIVOX, clean_env, epivox, eventually


class Kiosk:
    """`epivox kiosk` in a terminal."""

    def __init__(self, folder, env, command=EPIVOX):
        self._terminal, far_end = pty.openpty()
        self.popen = subprocess.Popen(
            [*command, "kiosk", "--data", folder],
            env=clean_env(COLUMNS="200", LINES="50", **env),
            **dict.fromkeys(["stdin", "stdout", "stderr"], far_end),
        )
        os.close(far_end)
        self._output = ""
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._terminal, 4096):
                self._output += data.decode(errors="replace")

    def sees(self, pattern, then=""):
        """Wait for a text on the present screen, and press a key."""
        try:
            found = eventually(lambda: re.search(pattern, self._output.rpartition("\x1b[2J")[2]))
        except AssertionError:
            pytest.fail(f"{pattern} never came: {self._output[-2000:]}")
        os.write(self._terminal, then.encode())
        return found[0]

    def memory_mb(self):
        parent = psutil.Process(self.popen.pid)
        return sum(one.memory_info().rss for one in [parent, *parent.children()]) / 1e6

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.wait()


def test_a_visit_survives_a_lost_gateway_a_lost_microphone_and_a_restart(
    microphone, speech, tmp_path
):
    with SingleMachine(tmp_path) as machine:
        machine.env |= {"EPIVOX_MODELS": "hoarseness", "EPIVOX_PATIENCE_S": "90"}
        token = machine.start().add_device("lobby", "north")
        store = SqliteStore(tmp_path / "data" / "epivox.sqlite")
        env = microphone.env | {"EPIVOX_URL": machine.gateway, "EPIVOX_TOKEN": token}

        def heartbeat(**fields):
            beat = store.heartbeats.get("lobby")
            return beat and beat.level_dbfs is not None and fields.items() <= vars(beat).items()

        with Kiosk(tmp_path / "kiosk", env) as kiosk:
            eventually(lambda: heartbeat(backlog=0, version=__version__))
            machine.workers[0].kill()
            kiosk.sees("Begin", then="1")
            kiosk.sees("I agree", then="1")
            kiosk.sees("How old", then="4")
            kiosk.sees("your sex", then="\n")
            kiosk.sees("Start recording", then="1")
            with microphone.hearing(speech):
                kiosk.sees(r"\] +[5-7]\d%")
                microphone.unplug()
            kiosk.sees("stopped reaching us")
            microphone.plug_in()
            kiosk.sees("Microphone: (?s:.*) dB", then="1")
            with microphone.hearing(speech):
                kiosk.sees("all we need", then="1")
            code = kiosk.sees(r"\w{4}-\w{4}-\w{4}")
            kiosk.sees("not ready yet(?s:.*)1 waiting")
            print(f"{(memory_mb := kiosk.memory_mb()):.0f} MB")
            assert memory_mb < 100
        recorded_by = datetime.now(UTC)

        [spooled] = (tmp_path / "kiosk").rglob("*.screening")
        message = spooled.read_bytes()
        first, _ = (
            decode(one.audio, max_seconds=99) for one in Screening.unpack(message).recordings
        )
        assert similarity(first, speech[2 * RATE_HZ : 4 * RATE_HZ]) > 0.9
        spooled.with_name("again.screening").write_bytes(message)  # as if a reply had been lost

        with Kiosk(tmp_path / "kiosk", env) as kiosk:
            kiosk.sees("2 waiting. Offline")
            with machine.workers[0]:
                eventually(lambda: machine.counts("north")["screened"] == 1)
                eventually(lambda: not any((tmp_path / "kiosk").rglob("*.screening")))
                [(key, result)] = store.results.all().items()
                assert (referral_code(key), result.entries[0].cell.channel) == (code, "kiosk")
                assert result.entries[0].cell.age == "65+"
                assert Screening.unpack(message).recorded_at < recorded_by

                microphone.popen.send_signal(signal.SIGSTOP)
                kiosk.sees("No microphone")
                eventually(lambda: store.heartbeats.get("lobby").level_dbfs is None)
                microphone.popen.send_signal(signal.SIGCONT)
                kiosk.sees("Begin")
                eventually(lambda: heartbeat(backlog=0))
                assert machine.counts("north")["screened"] == 1


def test_a_person_answers_in_their_language_and_withdraws_by_keypad(
    site, microphone, tmp_path, monkeypatch
):
    monkeypatch.setattr(site.intake, "patience_s", 90)
    token, region = site.add_device()
    env = microphone.env | {"EPIVOX_URL": site.gateway, "EPIVOX_TOKEN": token}
    with Kiosk(tmp_path, env) as kiosk:
        kiosk.sees(r"\[2\] Español", then="2")
        for text, keys in ("Acepto", "1"), ("Qué edad", "2"), ("sexo", "1"), ("Fiebre", "16"):
            kiosk.sees(text, then=keys)
        kiosk.sees(r"\* Fiebre(?s:.*)\* Pérdida", then="\n")
        for text, keys in ("Paso 4 de 5", "\n"), ("Paso 5 de 5", "\n"), ("Gracias", "1"):
            kiosk.sees(text, then=keys)
        kiosk.sees(r"\(!\) Sus respuestas se parecen(?s:.*)█")
        code = kiosk.sees(r"\w{4}-\w{4}-\w{4}", then="1")
        assert site.results(region)[code].language == "es"

        kiosk.sees(r"\[0\] Erase", then="0")
        kiosk.sees(r"^(?s:(?!.*\[0\]).*)\[1\] English", then="1")
        kiosk.sees("two keys", then=f"z\n{keyed_in(code)}")
        kiosk.sees("has been erased")
    assert not site.counts(region, "symptoms")


def test_a_released_kiosk_works_and_a_new_one_takes_over_its_folder(
    site, released, microphone, speech, tmp_path
):
    token, region = site.add_device()
    with closing(Cable(site.port)) as cable:
        env = microphone.env | {"EPIVOX_URL": cable.url, "EPIVOX_TOKEN": token}
        with Kiosk(tmp_path, env, released) as kiosk:
            kiosk.sees("Begin", then="1")
            kiosk.sees("I agree", then="1")
            kiosk.sees("Start recording", then="1")
            with microphone.hearing(speech):
                kiosk.sees("cough three times")
            cable.loses = lambda _: not cable.cut()
            kiosk.sees("Start recording", then="1")
            with microphone.hearing(speech[:RATE_HZ]):
                code = kiosk.sees(r"\w{4}-\w{4}-\w{4}")
        with Kiosk(tmp_path, env) as kiosk:
            kiosk.sees("Begin(?s:.*)1 waiting")
            cable.loses = lambda _: False
            kiosk.sees("Español")
            eventually(lambda: code in site.results(region))


def similarity(recording, part):
    """The highest correlation of the part with any stretch of the recording."""
    recording, part = recording.astype(float), part.astype(float)
    spectrum = np.fft.rfft(recording) * np.fft.rfft(part, len(recording)).conj()
    start = np.fft.irfft(spectrum).argmax()
    return np.corrcoef(recording[start : start + len(part)], part)[0, 1]


def test_listing_and_checking_microphones(microphone, speech):
    assert "default" in epivox("kiosk", "--list", env=microphone.env).stdout
    with microphone.hearing(speech):
        assert "is good" in epivox("kiosk", "--check", env=microphone.env).stdout
    failed = epivox("kiosk", "--check", "--microphone", "studio", env=microphone.env, check=False)
    assert "No input device matching 'studio'" in failed.stderr


def test_a_device_that_refuses_its_own_rate_and_overflows(monkeypatch):
    class Stream:
        def __init__(self, rate_hz, _block, _device, channels, _type, callback):
            if (rate_hz, channels) != (48000, 2):
                raise OSError("Invalid sample rate")
            self.samplerate, self.channels, self._callback = rate_hz, channels, callback

        def start(self):
            for overflowed in False, True:
                self._callback(b"\2\0\4\0", 1, None, SimpleNamespace(input_overflow=overflowed))

    info = {"name": "USB", "index": 3, "default_samplerate": 44100.0}
    portaudio = SimpleNamespace(
        RawInputStream=Stream, PortAudioError=OSError, query_devices=lambda *_: info
    )
    monkeypatch.setattr(capture, "STALLED_S", 0.01)
    written = []
    capture.capture(portaudio, "", written.append)
    facts = {"microphone": "USB", "rate_hz": 48000}
    assert written == [facts | {"overflows": 0}, b"\3\0", facts | {"overflows": 1}, b"\3\0"]


def test_the_outbox_keeps_times_sets_refusals_aside_and_is_bounded(service, speech, tmp_path):
    client = Client(service.gateway, service.add_device("van", "van"), tries=1)
    outbox = Outbox(client, tmp_path / "script.json", max_bytes=10**7)
    then = datetime.fromtimestamp(time.time() - 3 * 86_400, UTC)
    assert outbox.has_room(RATE_HZ)
    outbox.waiting.put(screening(b"not audio", id="bad", device="van"))
    outbox.waiting.put(good := screening(wav(speech), device="van", recorded_at=then))
    assert not outbox.has_room(RATE_HZ)

    outbox.deliver({"backlog": 2, "level_dbfs": None})
    assert (outbox.waiting.waiting(), outbox.backlog) == (0, 1)
    assert outbox.has_room(RATE_HZ)
    [entry] = eventually(lambda: service.store.results.get(good.key)).entries
    assert entry.cell.day == then.date().isoformat()
