"""How many real-time calls one gateway core holds. Linux only.

    python benchmarks/calls.py SPEECH_FILE --calls 200 [--way twilio|audiosocket|plain]

The gateway and its decoders are pinned to one core, with SQLite and the spool behind them and no
scoring. Callers on another core hear the real prompts, press 1, and send a frame every 20 ms from
the first second to the last, all within `--ramp` seconds of each other. A call is whole if its
recording is, sample for sample, an unbroken stretch of what it sent, with 30 s of speech. Lag is
how much later than in real time the gateway's thanks came.
"""

import argparse
import asyncio
import audioop
import base64
import gc
import json
import multiprocessing
import os
import re
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import soxr
from twilio.request_validator import RequestValidator
from websockets.asyncio.client import connect

from epivox.audio.codec import decode, read_audio
from epivox.cli.adapters import local_store
from epivox.cli.gateway import ways_in
from epivox.cli.listener import Listener
from epivox.cli.settings import Settings
from epivox.messages import ModelDescription, Screening
from epivox.store.records import CatalogueEntry, Device, Grant
from epivox.streams.queues.spool import Spool
from epivox.streams.telephony.prompt_audio import PromptAudio
from epivox.streams.visit.prompts import ENGLISH
from epivox.streams.visit.recording_attempt import RecordingAttempt
from epivox.streams.visit.script import Step
from epivox.surveillance.access import issue_token
from epivox.surveillance.devices import register_device
from epivox.surveillance.models import state_service
from epivox.web import create_app

SECRET = "benchmark"
SOUNDS = PromptAudio(ENGLISH).at(8000)
CONSENT = "welcome", "consent"


def frames_of(prompts):
    return sum(-(-len(SOUNDS[prompt]) // 320) for prompt in prompts)


class Call:
    """Sends line noise until the beep, and speech after it."""

    def __init__(self):
        self.send_frame = None
        self.spoken = self.began = self.thanked = self.last_frame = None
        self.sent = self.heard = 0

    def tick(self, due):
        while self.send_frame and self.started + self.sent * 0.02 <= due:
            speaking = self.spoken is not None and self.spoken < len(FRAMES)
            with suppress(RuntimeError):  # the gateway has closed the call
                self.send_frame(self.spoken if speaking else -1)
            self.sent += 1
            if speaking:
                self.spoken += 1

    def start(self, send_frame):
        self.started, self.send_frame = time.monotonic(), send_frame

    def speak(self):
        self.spoken, self.began = 0, time.monotonic()

    def hear_frame(self, pcm, press):
        """For a paced line. Return True once thanked."""
        if self.began:
            if audioop.max(pcm, 2) > 100:
                self.thanked = time.monotonic()
            return self.thanked
        self.heard += bool(self.heard or any(pcm))
        if self.heard == frames_of(CONSENT) + 25:
            press()
        if pcm == BEEP_MIDDLE:
            self.last_frame = self.heard + frames_of(["beep"]) - 7
        if self.heard == self.last_frame:
            asyncio.get_running_loop().call_later(0.3, self.speak)
        return False


def ws_frame(payload, opcode):
    """Masked with zeros, so that the callers' core is not what gives out."""
    return bytes([0x80 | opcode, 0xFE]) + len(payload).to_bytes(2) + bytes(4) + payload


async def twilio(call, http, number):
    form, path = {"CallSid": f"CA{number}", "From": f"+1555{number:07}"}, "/v1/twilio/voice/line"
    signature = RequestValidator(SECRET).compute_signature(URL + path, form)
    twiml = (await http.post(path, data=form, headers={"X-Twilio-Signature": signature})).text
    start = {"streamSid": "MZ" + "0" * 32, "callSid": form["CallSid"]}
    start["customParameters"] = {"ticket": re.search(r'value="(.*?)"', twiml)[1]}
    start["mediaFormat"] = {"encoding": "audio/x-mulaw", "sampleRate": 8000}
    async with connect(f"ws{URL[4:]}/v1/twilio/stream", **SOCKET) as ws:
        await ws.send(json.dumps({"event": "start", "start": start}))
        media = (
            b'{"event":"media","sequenceNumber":"%d","streamSid":"MZ%032d","media":'
            b'{"track":"inbound","chunk":"%d","timestamp":"%d","payload":"%s"}}'
        )
        call.start(
            lambda n: ws.transport.write(
                ws_frame(media % (call.sent, 0, call.sent, 20 * call.sent, PAYLOADS[n]), 1)
            )
        )
        buffered_s = 0
        async for text in ws:
            message = json.loads(text)
            if call.began:
                call.thanked = time.monotonic()
                break
            if message["event"] == "media":
                buffered_s += len(message["media"]["payload"]) * 0.75 / 8000
            elif message["event"] == "mark":
                if message["mark"]["name"] == "3":
                    await ws.send(json.dumps({"event": "dtmf", "dtmf": {"digit": "1"}}))
                else:
                    await asyncio.sleep(buffered_s)
                    await ws.send(text)
                buffered_s = 0
                if message["mark"]["name"] == "6":
                    await asyncio.sleep(0.3)
                    call.speak()
        call.send_frame = None


async def plain(call, http, number):
    async with connect(f"ws{URL[4:]}/v1/stream", **SOCKET) as ws:
        await ws.send(json.dumps({"token": TOKEN, "caller": f"+1555{number:07}"}))
        call.start(lambda n: ws.transport.write(ws_frame(FRAMES[n], 2)))
        key = ws_frame(b'{"digit": "1"}'.ljust(126), 1)
        async for message in ws:
            if isinstance(message, bytes) and call.hear_frame(
                message, lambda: ws.transport.write(key)
            ):
                break
        call.send_frame = None


async def audiosocket(call, http, number):
    reply = await http.post("/v1/asterisk/calls", data={"caller": f"+1555{number:07}"})
    reader, writer = await asyncio.open_connection("127.0.0.1", SETTINGS.audiosocket_port)
    writer.write(b"\x01\x00\x10" + bytes.fromhex(reply.text.replace("-", "")))
    call.start(lambda n: writer.write(b"\x10\x01\x40" + FRAMES[n]))
    while not call.hear_frame(
        (await reader.readexactly(323))[3:], lambda: writer.write(b"\x03\x00\x011")
    ):
        pass
    call.send_frame = None
    writer.close()


async def place_calls(way, count, ramp_s, processes):
    calls, samples = [Call() for _ in range(count)], []

    async def place(number, http):
        await asyncio.sleep(ramp_s * number / count)
        try:
            await way(calls[number], http, number)
        finally:
            calls[number].send_frame = None

    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with httpx.AsyncClient(base_url=URL, headers=headers, timeout=60) as http:
        placing = asyncio.gather(*(place(n, http) for n in range(count)), return_exceptions=True)
        tick = 0
        while not placing.done():
            for call in calls[tick % 4 :: 4]:  # each every 20 ms, and not all at once
                call.tick(time.monotonic())
            if tick % 200 == 0:
                samples.append(usage(processes()))
            tick += 1
            await asyncio.sleep(0.005 - time.monotonic() % 0.005)
    for error in {repr(one) for one in placing.result() if one}:
        print("a call failed:", error)
    return calls, samples


def usage(processes):
    cpu_s = sum(sum(one.cpu_times()[:2]) for one in processes)
    return time.monotonic(), cpu_s, sum(one.memory_info().rss for one in processes) / 1e6


def run_gateway(listener, core):
    os.setsid()  # as a service runs; Linux would otherwise make it share its turns with the callers
    os.sched_setaffinity(0, [core])
    routers = ways_in(SETTINGS, local_store(SETTINGS), Spool(SETTINGS.data / "spool"))
    listener.serve(create_app(*routers))


def judge(recording, reference):
    """The seconds from the first word to the end of the attempt, or None unless it is whole."""
    pcm = decode(recording, max_seconds=99)
    probe = reference[16_000:24_000].tobytes()
    start = pcm.tobytes().find(probe) // 2 - 16_000
    heard = pcm[max(start, 0) + 400 : -400]
    whole = start >= 0 and np.array_equal(heard, reference[400 : 400 + len(heard)])
    return (len(pcm) - start) / 16_000 if whole and len(heard) >= NEEDED_S * 15_500 else None


def prepare_store():
    store = local_store(SETTINGS)
    register_device(store, Device(name="line", region="north", channel="telephone"), None)
    fields = dict.fromkeys(["name", "version", "detects", "caveat"], "benchmark")
    needs = {"min_seconds": {"speech": 5}, "asks": ["speech"]}
    model = ModelDescription(**fields, **needs, threshold=0.5, bin_edges=[], validation=[])
    state_service(store, [CatalogueEntry(description=model)])
    return issue_token(store, Grant(name="line", role="device"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("speech", type=Path, help="a recording with over 30 s of speech")
parser.add_argument("--calls", type=int, default=200)
parser.add_argument("--way", choices=["twilio", "audiosocket", "plain"], default="twilio")
parser.add_argument("--ramp", type=float, default=10)
args = parser.parse_args()

ULAW = audioop.lin2ulaw(soxr.resample(read_audio(args.speech), 16_000, 8000).tobytes(), 2)
CHUNKS = [ULAW[start : start + 160] for start in range(0, len(ULAW) - 160, 160)] + [b"\xfe" * 160]
PAYLOADS = [base64.b64encode(chunk) for chunk in CHUNKS]
FRAMES = [audioop.ulaw2lin(chunk, 2) for chunk in CHUNKS]
BEEP_MIDDLE = SOUNDS["beep"][6 * 320 : 7 * 320]
SOCKET = {"proxy": None, "compression": None, "ping_interval": None, "open_timeout": 60}
attempt = RecordingAttempt(Step(task="speech", wanted_s=30, least_s=5), 8000)
attempt.add(b"".join(FRAMES))
assert attempt.fault is None, "the recording has too little speech"
NEEDED_S = attempt.seconds
reference = decode(ULAW, name="call.ul", max_seconds=999)

with tempfile.TemporaryDirectory() as folder:
    port = free_port()
    URL = f"http://127.0.0.1:{port}"
    SETTINGS = Settings(
        data=folder,
        host="127.0.0.1",
        port=port,
        public_url=URL,
        twilio_auth_token=SECRET,
        audiosocket_host="127.0.0.1",
        audiosocket_port=free_port(),
        max_calls=args.calls,
        ask_age=False,
        ask_sex=False,
    )
    TOKEN = prepare_store()
    *other_cores, core = sorted(os.sched_getaffinity(0))
    gc.collect()  # a forked child would wait for the threads of decoders that it inherited
    fork = multiprocessing.get_context("fork")
    gateway = fork.Process(target=run_gateway, args=(Listener(SETTINGS, port), core), daemon=True)
    gateway.start()
    os.sched_setaffinity(0, other_cores)
    httpx.get(f"{URL}/healthz", timeout=60)
    parent = psutil.Process(gateway.pid)
    calls, samples = asyncio.run(
        place_calls(
            globals()[args.way], args.calls, args.ramp, lambda: [parent, *parent.children()]
        )
    )
    spool, deadline = Spool(SETTINGS.data / "spool"), time.monotonic() + 60
    while spool.waiting() < args.calls and time.monotonic() < deadline:
        time.sleep(1)
        samples.append(usage([parent, *parent.children()]))
    gateway.kill()
    lengths = []
    spool.drain(lambda m: lengths.append(judge(Screening.unpack(m).recordings[0].audio, reference)))

times, cpu_s, memory_mb = np.transpose(samples)
whole = [length for length in lengths if length]
lags = [
    call.thanked - call.began - np.median(whole or [NEEDED_S]) for call in calls if call.thanked
]
talking = (times > max(c.began or 0 for c in calls)) & (
    times < min(c.thanked or 9e99 for c in calls)
)
print(f"{args.way}: {len(whole)} of {args.calls} calls whole")
print(f"lag: median {np.median(lags):.2f} s, worst {max(lags):.2f} s")
if talking.sum() > 1:
    print(f"core: {np.ptp(cpu_s[talking]) / np.ptp(times[talking]):.0%} while all talk")
print(f"CPU: {np.ptp(cpu_s) / args.calls:.3f} s a call")
print(f"memory: {max(memory_mb):.0f} MB at most; load {os.getloadavg()[0]:.1f}")
