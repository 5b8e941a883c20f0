"""The kiosk loop runs one visit after another, and shows the kiosk's status."""

import asyncio
import threading
from importlib import metadata

from epivox.errors import InputError
from epivox.streams.kiosk import terminal
from epivox.streams.kiosk.microphone import Microphone
from epivox.streams.kiosk.outbox import KioskSubmitter, Outbox
from epivox.streams.visit.display import DisplayLine, DisplayPage
from epivox.streams.visit.flow import run_visit
from epivox.streams.visit.line import PersonLeftError
from epivox.streams.visit.recording_attempt import RecordingAttempt
from epivox.streams.visit.script import Prompts, Step

_TICK_S = 0.1
_RETURN_WITHIN_S = 30


class _KioskLine(DisplayLine):
    def __init__(self, microphone: Microphone, prompts: Prompts) -> None:
        super().__init__(microphone.rate_hz, prompts)
        self._microphone = microphone

    async def show(self, page: DisplayPage) -> None:
        terminal.draw_page(page, self.labels)

    async def show_progress(self, attempt: RecordingAttempt) -> None:
        if self._microphone.problem:
            attempt.interrupt()

    async def record(self, step: Step) -> RecordingAttempt:
        for _ in range(round(_RETURN_WITHIN_S / _TICK_S)):
            if not self._microphone.problem:
                self.rate_hz = self._microphone.rate_hz  # it may have changed on reopening
                return await super().record(step)
            await self.wait(_TICK_S)
        raise PersonLeftError


class KioskLoop:
    def __init__(self, microphone: Microphone, outbox: Outbox) -> None:
        self._microphone, self._outbox = microphone, outbox
        self._version = metadata.version("epivox")
        self._line: _KioskLine | None = None
        self._begun = False
        self._backlog = 0

    async def run(self) -> None:
        threading.Thread(
            target=self._outbox.keep_delivering, args=[self._heartbeat], daemon=True
        ).start()
        with terminal.reading_keys(self._press):
            await asyncio.gather(self._microphone.keep_open(), self._show_status(), self._serve())

    async def _serve(self) -> None:
        while True:
            await self._await_person()
            script = self._outbox.script
            self._line = _KioskLine(self._microphone, script.prompts)
            self._microphone.listener = self._line.hear
            await run_visit(self._line, script, KioskSubmitter(self._outbox))
            self._line = self._microphone.listener = None

    async def _await_person(self) -> None:
        shown, self._begun = None, False
        while True:
            labels, obstacle = self._outbox.script.prompts.screen, self._obstacle()
            if self._begun and not obstacle:
                return
            self._begun = False
            if (labels, obstacle) != shown:
                shown = labels, obstacle
                keys = {} if obstacle else {"1": labels["begin"]}
                terminal.draw(labels["title"], [labels[obstacle]] if obstacle else [], keys)
            await asyncio.sleep(3 * _TICK_S)

    def _obstacle(self) -> str | None:
        if self._microphone.problem:
            return "no_microphone"
        return None if self._outbox.has_room(self._microphone.rate_hz) else "closed"

    def _press(self, key: str) -> None:
        if self._line:
            self._line.press(key)
        else:
            self._begun = True

    async def _show_status(self) -> None:
        status = terminal.StatusLine()
        while True:
            level, attempt = self._microphone.level_dbfs, self._line.attempt if self._line else None
            meters = [] if level is None else [terminal.meter(level)]
            if attempt:
                done = min(attempt.speech_s / attempt.step.wanted_s, 1)
                meters.append(f"{terminal.bar(done)} {done:4.0%}")
            notices = [
                self._microphone.problem and f"Microphone: {self._microphone.problem}.",
                self._backlog and f"{self._backlog} waiting.",
                self._outbox.problem and f"Offline: {self._outbox.problem}.",
            ]
            status.update("   ".join(meters), " ".join(str(one) for one in notices if one))
            await asyncio.sleep(_TICK_S)

    def _heartbeat(self) -> dict[str, object]:
        self._backlog = self._outbox.backlog
        return {
            "version": self._version,
            "backlog": self._backlog,
            "level_dbfs": self._microphone.mean_dbfs,
            "capture": {name: str(fact)[:100] for name, fact in self._microphone.facts.items()},
        }


async def check_microphone(microphone: Microphone) -> str:
    """Judge five seconds of speech as a visit would, and keep none of it."""
    attempt: RecordingAttempt | None = None

    def hear(pcm: bytes) -> None:
        nonlocal attempt
        if attempt is None:
            print(f"{microphone.facts['microphone']}, {microphone.rate_hz} Hz. Talk.", flush=True)
            attempt = RecordingAttempt(
                Step(task="speech", wanted_s=5, least_s=5), microphone.rate_hz
            )
        attempt.add(pcm)
        status.update(terminal.meter(attempt.level_dbfs))
        if attempt.finished:
            listening.cancel()

    status, microphone.listener = terminal.StatusLine(), hear
    listening = asyncio.create_task(microphone.listen())
    await asyncio.wait([listening])
    print()
    if attempt is None or not attempt.finished:
        raise InputError(f"{microphone.problem}; --list shows the microphones")
    noise, signal = attempt.noise_and_signal()
    levels = f"voice {signal:.0f} dBFS, background {noise:.0f} dBFS"
    if attempt.fault:
        raise InputError(f"the microphone check failed: the sound was {attempt.fault} ({levels})")
    return f"The microphone is good: {levels}, {microphone.facts['overflows']} overflows."
