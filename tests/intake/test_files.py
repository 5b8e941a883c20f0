import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import psutil
import pytest

from epivox.audio import RATE_HZ
from epivox.audio.codec import decode
from epivox.errors import InputError
from epivox.streams import batch
from epivox.streams.gateway.decoder import Decoders
from tests.support.builders import hiss, wav
from tests.support.programs import epivox, eventually, program
from tests.test_gateway import Gateway


def envelope(pcm):
    return np.abs(pcm[: len(pcm) // 1600 * 1600].astype(float)).reshape(-1, 1600).mean(axis=1)


def test_every_form_of_a_recording_is_read_or_refused(corpora, speech, screener, tmp_path):
    program("ffmpeg"), program("sox")
    source, forms = speech[: 8 * RATE_HZ], tmp_path / "forms"
    (tmp_path / "source.wav").write_bytes(wav(source))
    maker = corpora.parent / "tools" / "make_audio_forms.sh"
    subprocess.run([maker, tmp_path / "source.wav", forms], check=True, capture_output=True)
    paths = sorted(forms.iterdir())
    assert len(paths) > 65
    lines = epivox(
        "screen", "--model", "hoarseness", "--json", *paths, check=False
    ).stdout.splitlines()

    gateway = Gateway(tmp_path, screener)
    for path, screened in zip(paths, map(json.loads, lines), strict=True):
        reply = gateway.post([("speech", (path.name, path.read_bytes()))])
        if path.name.startswith(("bad_", "ref_")) or reply.status_code != 202:
            assert path.name.startswith(("bad_", "ref_", "trunc_")), path.name
            assert reply.status_code == 422, path.name
            assert reply.json()["detail"] in screened["reason"]
            continue
        [message] = gateway.queued()
        pcm = decode(message.recordings[0].audio, max_seconds=99)
        if path.name.startswith("trunc_"):
            assert 3 < len(pcm) / RATE_HZ < 6, path.name
        else:
            assert len(pcm) / RATE_HZ == pytest.approx(8, abs=0.2), path.name
            assert screened["score"] is not None, path.name
        size = min(len(pcm), len(source))
        assert np.corrcoef(envelope(pcm[:size]), envelope(source[:size]))[0, 1] > 0.7, path.name


def test_a_decoder_crash_fails_its_file_alone():
    decoders, files = Decoders(), [("a.wav", wav(hiss(1)))]
    others = set(psutil.Process().children())
    expected = decoders.to_wav(files)
    [child] = set(psutil.Process().children()) - others

    child.suspend()
    with ThreadPoolExecutor() as pool:
        crashing = pool.submit(decoders.to_wav, files)
        time.sleep(0.3)
        child.send_signal(signal.SIGSEGV)
        child.resume()
        with pytest.raises(InputError, match="crash"):
            crashing.result()
    assert decoders.to_wav(files) == expected


def test_send_takes_a_folder_and_resumes(service, generated, tmp_path):
    token = service.add_device("pbx", "pbx")
    night = datetime.fromtimestamp(time.time() - 2 * 86_400, UTC)
    (tmp_path / "01" / ".trash").mkdir(parents=True)
    for name, source in zip(["a.wav", "01/b.WAV", "01/c.wav"], generated, strict=False):
        (tmp_path / name).write_bytes(source.read_bytes())
        os.utime(tmp_path / name, (night.timestamp(),) * 2)
    for name in "01/.trash/d.wav", "calls.csv":
        (tmp_path / name).write_text("not audio")

    def send(path):
        sent = service.cli("send", path, "--url", service.gateway, "--token", token)
        return sent.stderr.splitlines()

    assert send(tmp_path / "01")[-1] == "2 accepted"
    lines = send(tmp_path)
    assert lines[0] == "Files left out for having no audio extension: 1"
    assert lines[-1] == "1 accepted, 2 already sent"
    eventually(lambda: (n := service.counts("pbx"))["screened"] + n["unusable"] == 3)
    cells = [entry.cell for one in service.store.results.all().values() for entry in one.entries]
    assert {cell.day for cell in cells if cell.region == "pbx"} == {night.date().isoformat()}


def test_send_gives_answers_for_one_person_only(service, generated):
    options = "--url", service.gateway, "--token", service.add_device("ward", "ward"), "--age", 70
    refused = service.cli("send", *generated[:2], *options, check=False)
    assert "describe one person" in refused.stderr
    service.cli("send", generated[0], *options, "--sex", "male", "--symptoms", "none")
    rows = eventually(lambda: service.get("/v1/rates", region="ward", sex="male", by="age")["rows"])
    assert [row["age"] for row in rows] == ["65+"]


def test_a_file_that_is_still_being_recorded_waits_for_the_next_run(tmp_path, monkeypatch):
    path = tmp_path / "call.wav"
    path.write_bytes(wav(hiss(1)))
    monkeypatch.setattr(batch.time, "sleep", lambda _: path.write_bytes(wav(hiss(2))))
    [source], _ = batch.find_audio_files([tmp_path])
    assert batch.send_file(None, source, "speech", {})[0] == "still growing"
