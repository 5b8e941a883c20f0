"""What stays of a visit, in both deployments."""

import base64
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.messages import referral_code
from epivox.model.datasets.manifest import read_manifests
from epivox.store.backup import restore_backup
from epivox.store.sqlite import SqliteStore
from epivox.streams.archive import Archive
from epivox.surveillance.withdrawal import withdraw
from tests.intake.callers import PlainCaller, narrowband
from tests.support.builders import hiss, screening, wav
from tests.support.deployments import Cluster, bearer
from tests.support.programs import eventually

NUMBER = b"2025550177"


def spellings(secret):
    """As bytes, as Python would print them, as hexadecimal, and in base 64 at each alignment."""
    in_base64 = (base64.b64encode(secret[skip:])[:-4] for skip in range(3))
    return [secret, repr(secret)[2:-1].encode(), secret.hex().encode(), *in_base64]


def files_with(deployment, *secrets):
    paths = [*deployment.folder.rglob("*")]
    if isinstance(deployment, Cluster):
        paths += deployment.kafka.data.glob(f"{deployment.topic}-*/*.log*")
    needles, found = [one for secret in secrets for one in spellings(secret)], set()
    for path in paths:
        with suppress(FileNotFoundError, IsADirectoryError):
            data = path.read_bytes()
            found |= {path for needle in needles if needle in data}
    return found


def marked(speech, seed):
    """Speech that no other test sends, and a piece by which to find it."""
    pcm = (speech[: 15 * RATE_HZ] + hiss(15, seed) // 200).astype(np.int16)
    return pcm, pcm[5 * RATE_HZ :][:32].tobytes()


def call(deployment, pcm, key, **hello):
    """Hang up after speaking. `key` answers the question about keeping the recording."""
    caller = PlainCaller(deployment, **hello)
    caller.answer("consent_keys", "1")
    caller.answer("keep_keys", key)
    caller.await_beep()
    caller.talk(narrowband(pcm))
    caller.socket.close()


def test_no_voice_number_or_token_stays(deployment, speech, tmp_path):
    token = deployment.line_token = deployment.add_device("private", "private")
    pcm, piece = marked(speech, 1)
    broken = screening(piece * 9, id="broken", device="private", region="private").pack()
    with deployment.paused():
        deployment.produce(screening(wav(pcm), device="private", region="private").pack())
        assert files_with(deployment, piece)
    deployment.produce(broken, broken[1:])
    deployment.post(token, (f"+1{NUMBER.decode()}.wav", wav(np.tile(pcm, 3))), id="upload")
    deployment.post(token, piece * 9)
    call(deployment, pcm, "1", caller=f"+1{NUMBER.decode()}")
    assert deployment.answers(token, ["broken"])[0]["rejected"]
    eventually(lambda: deployment.counts("private")["screened"] == 3)

    deployment.cli("backup", "backup")
    shown = deployment.folder / "shown"
    restore_backup(restored := SqliteStore(tmp_path / "restored"), deployment.folder / "backup")
    stored = repr(list(restored.dump())).encode()
    shown.write_bytes(stored + f"{deployment.metrics()}{deployment.get('/v1/rejections')}".encode())
    assert not re.search(rb"(-?\d\.\d+(e-\d+)?,\s?){16}", stored)  # an embedding
    secrets = piece, b"WAVEfmt ", NUMBER, token.encode(), deployment.analyst.encode()
    eventually(lambda: not files_with(deployment, *secrets))


def test_kept_audio_needs_consent_exports_with_results_and_can_be_withdrawn(deployment, speech):
    token = deployment.line_token = deployment.add_device("kept", "kept")
    (first, first_piece), (second, second_piece) = marked(speech, 2), marked(speech, 3)
    codes = [
        deployment.post(token, wav(pcm), id=name, training_consent=agrees).json()["referral_code"]
        for name, pcm, agrees in [("a", first, "true"), ("b", second, "true"), ("c", speech, "")]
    ]
    call(deployment, speech[: 15 * RATE_HZ], "3")
    eventually(lambda: deployment.counts("kept")["screened"] == 4)
    kept = {path.stem.partition("_")[2] for path in (deployment.data / "kept").iterdir()}
    [by_phone] = kept - set(codes)
    assert kept == {*codes[:2], by_phone}

    rows = map(",".join, zip(codes, ["positive", "negative", "positive"], strict=True))
    (deployment.folder / "lab.csv").write_text("\n".join(["referral_code,result", *rows]))
    deployment.cli("lab", "import", "lab.csv", "--model", "hoarseness")
    deployment.cli("withdraw", *codes[1].lower().split("-"))
    assert deployment.counts("kept")["screened"] == 3
    deployment.cli("manifest", "kept", "--out", "export")
    [example] = read_manifests([deployment.folder / "export" / "manifest.csv"])
    assert (example.person, example.label) == (codes[0].lower(), "positive")
    assert np.array_equal(read_audio(example.path), first)

    for code in codes[0], by_phone:
        headers, url = bearer(token), f"{deployment.gateway}/v1/withdrawals"
        assert httpx.post(url, json={"referral_code": code}, headers=headers).json()["found"]
    eventually(lambda: not any((deployment.data / "kept").iterdir()))
    assert deployment.counts("kept")["screened"] == 1
    eventually(lambda: not files_with(deployment, first_piece, second_piece))


def test_a_person_withdraws_at_the_browser_kiosk(single_machine, generated, page):
    token = single_machine.add_device("regret", "regret")
    code = single_machine.post(token, generated[0].read_bytes(), id="a").json()["referral_code"]
    single_machine.answers(token, ["a"])
    page.goto(f"{single_machine.gateway}/kiosk#token={token}")
    page.get_by_role("button", name="Erase an earlier").click()
    for typed, answer in ("12", "12 letters"), ("A" * 12, "no screening"), (code, "been erased"):
        page.get_by_label("referral code").clear()
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(answer)
    assert single_machine.counts("regret")["screened"] == 0


@pytest.mark.parametrize(("days", "consent"), [(0, True), (30, False)])
def test_audio_is_kept_only_if_both_sides_agree(tmp_path, days, consent):
    assert (
        Archive(tmp_path, days).keep(screening(training_consent=consent), datetime.now(UTC)) is None
    )
    assert not any(tmp_path.iterdir())


def test_kept_audio_expires_and_holds_no_caller(store, tmp_path):
    archive, today = Archive(tmp_path / "kept", 30), datetime.now(UTC).date()
    visit = screening(training_consent=True, callers=["a-caller"])
    assert archive.keep(visit, datetime.now(UTC)) == today + timedelta(30)
    withdraw(store, referral_code(visit.key), "elsewhere")
    archive.sweep(store, today + timedelta(29))
    [path] = archive.files(store)
    assert b"a-caller" not in path.read_bytes()
    archive.sweep(store, today + timedelta(30))
    assert not path.exists()
