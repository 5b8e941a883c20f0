"""Telephones that listen to the prompts, press keys and talk faster than life."""

import audioop
import base64
import json
import socket
import struct
from collections import deque
from contextlib import suppress
from xml.etree import ElementTree

import httpx
import numpy as np
import soxr
from twilio.request_validator import RequestValidator
from websockets import ConnectionClosed
from websockets.sync.client import connect

from epivox.audio import RATE_HZ
from epivox.streams.visit.prompts import ENGLISH, FORMAT_1, english, read_prompts
from tests.support.builders import wav
from tests.support.deployments import bearer

PUBLIC_URL = "https://voice.example.org"
TWILIO_TOKEN = "not-a-real-auth-token"

TONES_HZ = {key: 1100 + 18 * n for n, key in enumerate(english().spoken | english().telephone)}
_PROMPTS = {hz: key for key, hz in TONES_HZ.items()} | {1000: "beep"}
_FRAME_BYTES = 320


def write_toml(path, fields):
    def lines(table):
        return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]

    tables = {name: value for name, value in fields.items() if isinstance(value, dict)}
    text = lines({name: value for name, value in fields.items() if name not in tables})
    for name, table in tables.items():
        text += [f"[{name}]", *lines(table)]
    path.write_text("\n".join(text), encoding="utf-8")


def write_tones(folder, source=ENGLISH, version=2, amplitude=0.3):
    """Make a folder of prompts with a shipped language's texts, and a tone for each recording."""
    folder.mkdir(exist_ok=True)
    fields = read_prompts(source).model_dump()
    if version == 1:
        texts = fields["spoken"] | fields["screen"] | fields["telephone"]
        fields = {"version": 1, "language": fields["language"]}
        fields |= {name: {k: texts[k] for k in keys.split()} for name, keys in FORMAT_1.items()}
        fields["spoken"]["unconfirmed"] = texts["unconfirmed"]
    write_toml(folder / "prompts.toml", fields)
    said, time = fields["spoken"] | fields["telephone"], np.arange(RATE_HZ // 25) / RATE_HZ
    if version == 2:
        write_toml(folder / "recordings.toml", {"version": 1, "texts": said})
    for prompt in said:
        tone = amplitude * np.sin(2 * np.pi * TONES_HZ[prompt] * time)
        (folder / f"{prompt}.wav").write_bytes(wav(tone))
    return folder


def keyed_in(code):
    """Return the keys that spell a referral code, as the prompts explain them."""
    keypad = ["2ABC", "3DEF", "4GHI", "5JKL", "6MNO", "7PQRS", "8TUV", "9WXYZ"]
    return "".join(f"{key[0]}{key.index(one)}" for one in code for key in keypad if one in key)


def narrowband(pcm):
    return soxr.resample(pcm, RATE_HZ, 8000).tobytes()


def frames(pcm):
    return [pcm[start : start + _FRAME_BYTES] for start in range(0, len(pcm), _FRAME_BYTES)]


def prompt_in(pcm):
    samples = np.frombuffer(pcm, np.int16)
    if np.abs(samples).max() < 500:
        return None
    hz = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 8000)).argmax()
    return _PROMPTS[min(_PROMPTS, key=lambda one: abs(one - hz))]


class Caller:
    """Subclasses give `receive` (a frame of sound, or None at the end), `press` and `talk`."""

    def __init__(self):
        self.heard, self._halves = [], 0
        self.peak = 0
        """The last prompt was this loud, which tells the languages of a test apart."""

    def hear(self, *prompts):
        """Listen until one of the prompts, and return it. Each tone lasts two frames."""
        while (pcm := self.receive()) is not None:
            prompt = prompt_in(pcm)
            if prompt not in (None, "beep"):
                self._halves += 1
                if self._halves % 2 == 0:
                    continue
            elif prompt is None or self.heard[-1] == "beep":
                continue
            self.heard.append(prompt)
            self.peak = audioop.max(pcm, 2) / 32768
            if prompt in prompts:
                return prompt
        assert not prompts, f"the call ended before {prompts}, after {self.heard}"
        return None

    def answer(self, prompt, keys):
        self.hear(prompt)
        for key in keys:
            self.press(key)

    @property
    def referral_code(self):
        letters = "".join(one[-1] for one in self.heard if one.startswith("code_"))[:12].upper()
        return f"{letters[:4]}-{letters[4:8]}-{letters[8:]}"


def webhook(service, form, device="line", token=TWILIO_TOKEN, signed_for=PUBLIC_URL):
    path = f"/v1/twilio/voice/{device}"
    signature = RequestValidator(token).compute_signature(signed_for + path, form)
    return httpx.post(service.gateway + path, data=form, headers={"X-Twilio-Signature": signature})


class TwilioCaller(Caller):
    def __init__(self, service, twiml, call_sid):
        super().__init__()
        stream = ElementTree.fromstring(twiml).find("Connect/Stream")
        url = stream.get("url").replace("wss://voice.example.org", "ws" + service.gateway[4:])
        self.socket = service.enter_context(connect(url, proxy=None))
        self.position_ms, self._sent, self._playing = 0, 0, deque()
        self.socket.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
        start = {
            "streamSid": "MZ1",
            "callSid": call_sid,
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
            "customParameters": {one.get("name"): one.get("value") for one in stream},
        }
        self.send("start", start)

    def send(self, event, fields):
        self._sent += 1
        envelope = {"event": event, "sequenceNumber": str(self._sent), "streamSid": "MZ1"}
        self.socket.send(json.dumps(envelope | {event: fields}))

    def receive(self):
        with suppress(ConnectionClosed):
            while not self._playing:
                message = json.loads(self.socket.recv(60))
                assert message["streamSid"] == "MZ1"
                if message["event"] == "media":
                    ulaw = base64.b64decode(message["media"]["payload"])
                    self._playing.extend(frames(audioop.ulaw2lin(ulaw, 2)))
                elif message["event"] == "mark":
                    self.send("mark", message["mark"])
            return self._playing.popleft()
        return None

    def await_beep(self):
        self.hear("beep")
        self.send("mark", json.loads(self.socket.recv(60))["mark"])

    def press(self, key):
        self.send("dtmf", {"track": "inbound_track", "digit": key})

    def talk(self, pcm, lose=lambda number: False):
        for number, frame in enumerate(frames(pcm)):
            if not lose(number):
                payload = base64.b64encode(audioop.lin2ulaw(frame, 2)).decode()
                timing = {"chunk": str(self._sent), "timestamp": str(self.position_ms)}
                self.send("media", {"track": "inbound", "payload": payload, **timing})
            self.position_ms += 20


class AsteriskCaller(Caller):
    def __init__(self, service, call_id):
        super().__init__()
        self.socket = socket.create_connection(("127.0.0.1", service.audiosocket_port), 60)
        self._file = self.socket.makefile("rb")
        self.send(0x01, bytes.fromhex(call_id.replace("-", "")))

    @staticmethod
    def register(service, **form):
        headers = bearer(service.line_token)
        return httpx.post(f"{service.gateway}/v1/asterisk/calls", data=form, headers=headers)

    def send(self, kind, payload):
        self.socket.sendall(struct.pack(">BH", kind, len(payload)) + payload)

    def receive(self):
        kind, length = struct.unpack(">BH", self._file.read(3))
        assert (kind, length) in ((0x10, _FRAME_BYTES), (0x00, 0))
        return self._file.read(length) or None

    def await_beep(self):
        """The first frame that only keeps the call alive shows that the prompts are over."""
        self.hear("beep")
        for _ in range(24):
            self.receive()

    def press(self, key):
        self.send(0x03, key.encode())

    def talk(self, pcm, kind=0x10):
        for frame in frames(pcm):
            self.send(kind, frame)

    def hang_up(self):
        self.socket.shutdown(socket.SHUT_WR)
        self.hear()


class PlainCaller(Caller):
    def __init__(self, service, **hello):
        super().__init__()
        url = f"ws{service.gateway[4:]}/v1/stream"
        self.socket = service.enter_context(connect(url, proxy=None, max_queue=None))
        self.socket.send(json.dumps({"token": service.line_token} | hello))
        self.events = []

    def receive(self):
        with suppress(ConnectionClosed):
            message = self.socket.recv(60)
            if isinstance(message, str):
                self.events.append(json.loads(message))
                return bytes(2)
            return message
        return None

    def await_beep(self):
        self.hear("beep")
        self.events.clear()
        while not self.events:
            self.receive()

    def press(self, key):
        self.socket.send(json.dumps({"digit": key}))

    def talk(self, pcm):
        for start in range(0, len(pcm), 3001):  # pieces need not end on a sample
            self.socket.send(pcm[start : start + 3001])
