"""One device cannot spoil the rest, by repeating a sound or by being slow."""

import select
import socket
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from epivox.audio.codec import encode_flac
from epivox.errors import BusyError
from epivox.streams.gateway.limits import UploadRoom
from epivox.surveillance.quarantine import settle_held
from epivox.surveillance.withdrawal import withdraw
from tests.operations.clinic import Clinic
from tests.support.builders import hiss, wav
from tests.support.programs import eventually
from tests.surveillance.agency import CLEAR, FLAG, figures
from tests.surveillance.conftest import agency as agency

SOUND = hiss(0.1, seed=99)


def counted(agency):
    return figures(agency.rows(), "screened", "unusable", "repeats")


def test_a_sound_counts_once_under_any_id_device_or_format(agency):
    for device, audio in ("k0", wav(SOUND)), ("k0", wav(SOUND)), ("k1", encode_flac(SOUND)):
        agency.screen(FLAG, audio=audio, device=device)
    assert counted(agency) == [(1, 0, 2)]
    agency.store.expire(time.time() + 16 * 86_400)
    agency.screen(FLAG, audio=wav(SOUND))
    assert counted(agency) == [(2, 0, 2)]


def test_unusable_audio_is_exempt(agency):
    for score in None, None, CLEAR:
        agency.screen(score, audio=wav(SOUND))
    assert counted(agency) == [(1, 2, 0)]


def test_a_sound_that_is_taken_back_can_count_again(agency):
    held = agency.screen(FLAG, audio=wav(SOUND), recorded_at=datetime(2001, 1, 1, tzinfo=UTC))
    settle_held(agency.store, held.key, None)
    withdraw(agency.store, agency.screen(FLAG, audio=wav(SOUND)).code)
    first, copy = (agency.screen(FLAG, audio=wav(SOUND)) for _ in range(2))
    withdraw(agency.store, copy.code)  # that leaves the first one's digest
    agency.screen(FLAG, audio=wav(SOUND))
    assert counted(agency) == [(1, 0, 1)]
    assert agency.store.results.get(first.key).sounds


def test_the_digest_is_keyed(agency):
    def digests():
        return agency.store.results.get(agency.screen(FLAG, audio=wav(SOUND)).key).sounds

    first = digests()
    agency.store.sound_key.delete("only")
    assert len({*first, *digests()}) == 2


def test_a_caller_who_withdrew_counts_again_and_others_do_not(agency):
    def call(caller):
        return agency.screen(FLAG, channel="telephone", callers=[caller])

    first, other = call("a"), call("b")
    assert first.key[0] != other.key[0]  # they are in different groups
    withdraw(agency.store, first.code)
    for caller in "aab":
        call(caller)
    assert counted(agency) == [(2, 0, 2)]


def test_a_region_has_one_spelling_whatever_producers_write(agency):
    visits = [agency.screen(FLAG, region=code) for code in ("North", "north", "NORTH")]
    assert figures(agency.rows(), "region", "screened") == [("North", 3)]
    assert withdraw(agency.store, visits[1].code, "North")


def begin(stack, deployment, method, path, token):
    """Send a request's head and the first byte of its body."""
    address = urlsplit(deployment.gateway)
    connection = stack.enter_context(socket.create_connection((address.hostname, address.port), 10))
    head = f"{method} {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\n"
    head += "Content-Type: multipart/form-data; boundary=b\r\nTransfer-Encoding: chunked\r\n"
    connection.sendall(f"{head}\r\n1\r\n-\r\n".encode())
    return connection


def test_slow_uploads_of_one_device_leave_room_for_the_others(single_machine):
    slow, other = Clinic(single_machine, "dripping"), Clinic(single_machine, "prompt")
    with ExitStack() as stack:
        drips = [
            begin(stack, single_machine, "POST", "/v1/screenings", slow.token) for _ in range(70)
        ]
        eventually(lambda: len(select.select(drips, [], [], 0)[0]) >= 6)  # those past 64
        assert slow.post(0).status_code == 429
        assert other.post(1).status_code == 202
        with pytest.raises(OSError):  # noqa: PT011, PT012
            for _ in range(60):  # a byte a second is a stall
                drips[0].sendall(b"1\r\n-\r\n")
                time.sleep(1)


def test_one_device_gets_at_most_half_of_the_room():
    async def chunk():
        return {"body": bytes(64 * 2**20)}

    room = UploadRoom()
    with room.admit("a", 0, chunk) as first, room.admit("a", 0, chunk) as second:
        for receive in first, second:
            with suppress(StopIteration):
                receive().send(None)
        with pytest.raises(BusyError, match="this device"), room.admit("a", 1, chunk):
            pass
        with room.admit("b", 64 * 2**20, chunk):
            pass
    with room.admit("a", 64 * 2**20, chunk):
        pass


def test_without_a_token_every_route_refuses_before_the_body(single_machine):
    paths = single_machine.get("/v1/openapi.json")["paths"]
    routes = [(m.upper(), path) for path in paths for m in paths[path] if m in ("post", "patch")]
    assert ("POST", "/v1/withdrawals") in routes
    with ExitStack() as stack:
        for method, path in routes:
            reply = begin(stack, single_machine, method, path, "guess").recv(12)
            assert reply == b"HTTP/1.1 401", path
