"""Arbitrary messages on each kind of call. They may end the call, and nothing else."""

import base64
import json
import socket
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets import ConnectionClosed
from websockets.sync.client import connect

from tests.intake.callers import AsteriskCaller, PlainCaller, TwilioCaller, webhook

WORDS = "event media dtmf mark stop start digit payload timestamp track name token rate_hz caller"
words = st.sampled_from([*WORDS.split(), "region", "dialled", "consent", "1", "*", "\ud800"])
values = st.recursive(
    words | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=6,
)
objects = st.dictionaries(words, values, max_size=4)
media = st.fixed_dictionaries(
    {"payload": st.binary(max_size=400).map(lambda b: base64.b64encode(b).decode()) | values},
    optional={"timestamp": st.integers().map(str) | values, "track": values},
)
events = st.one_of(
    st.fixed_dictionaries({"event": st.just(name), name: body})
    for name, body in [("media", media), ("dtmf", objects), ("mark", objects)]
)
messages = st.lists(
    (events | objects | values).map(json.dumps) | st.binary(max_size=999) | st.text(), max_size=6
)
few = settings(max_examples=40)


@pytest.fixture(autouse=True)
def unharmed(service):
    yield
    PlainCaller(service).hear("welcome")
    assert "Traceback" not in service.workers[0].log.read_text()


def tell(connection, sent):
    with suppress(ConnectionClosed):
        for message in sent:
            connection.send(message)
    connection.close()
    assert connection.close_code in (1000, 1008)


@few
@given(st.sampled_from(["/v1/stream", "/kiosk/visit", "/v1/twilio/stream"]), objects, messages)
def test_first_messages(service, path, hello, sent):
    with connect(f"ws{service.gateway[4:]}{path}", proxy=None, max_queue=None) as connection:
        tell(connection, [json.dumps({"token": service.line_token, "version": 2} | hello), *sent])


@settings(max_examples=12)  # each waits for the prompts
@given(messages)
def test_a_plain_call_that_is_recording(service, sent):
    caller = PlainCaller(service, consent=True, region="county")
    caller.await_beep()
    tell(caller.socket, sent)


@few
@given(messages)
def test_a_twilio_call_that_is_recording(service, sent):
    caller = TwilioCaller(
        service, webhook(service, {"CallSid": "CA", "To": "+12025550199"}).text, "CA"
    )
    caller.answer("consent_keys", "1")
    caller.await_beep()
    tell(caller.socket, sent)


kinds = st.sampled_from([1, 3, 0x10, 0x11, 0x16, 0x17]) | st.integers(0, 255)


@few
@given(st.lists(st.tuples(kinds, st.binary(max_size=999)), max_size=8), st.binary(max_size=5))
def test_audiosocket_frames(service, frames, rest):
    caller = AsteriskCaller(service, AsteriskCaller.register(service, region="county").text)
    with caller.socket:
        for kind, payload in frames:
            caller.send(kind, payload)
        caller.socket.sendall(rest)
        caller.socket.shutdown(socket.SHUT_WR)
        assert caller.socket.makefile("rb").read().endswith(b"\0\0\0")  # a hang-up
