"""The kiosk loop runs one visit after another, and shows the kiosk's status."""

import asyncio
import threading
import time
from functools import partial
from importlib import metadata

from epivox.errors import InputError
from epivox.streams.kiosk import terminal
from epivox.streams.kiosk.microphone import Microphone
from epivox.streams.kiosk.outbox import Outbox
from epivox.streams.kiosk.submitter import KioskSubmitter
from epivox.streams.visit.display import DisplayLine, DisplayPage
from epivox.streams.visit.flow import run_visit, run_withdrawal
from epivox.streams.visit.line import PersonLeftError
from epivox.streams.visit.recording_attempt import RecordingAttempt
from epivox.streams.visit.script import Script, Step

_TICK_S = 0.1
_RETURN_WITHIN_S = 30


class _KioskLine(DisplayLine):
    def __init__(self, microphone: Microphone, script: Script) -> None:
        super().__init__(microphone.rate_hz, script)
        self._microphone = microphone

    async def show(self, page: DisplayPage) -> None:
        terminal.draw_page(page, self.labels)

    async def show_progress(self, attempt: RecordingAttempt) -> None:
        if self._microphone.problem:
            attempt.interrupt()

    async def record(self, step: Step, needs_voice: bool) -> RecordingAttempt:
        for _ in range(round(_RETURN_WITHIN_S / _TICK_S)):
            if not self._microphone.problem:
                self.rate_hz = self._microphone.rate_hz  # it may have changed on reopening
                return await super().record(step, needs_voice)
            await self.wait(_TICK_S)
        self.hang_up()
        raise PersonLeftError


class KioskLoop:
    def __init__(self, microphone: Microphone, outbox: Outbox) -> None:
        self._microphone, self._outbox = microphone, outbox
        self._version = metadata.version("epivox")
        self._line: _KioskLine | None = None
        self._pressed = ""
        self._backlog = 0

    async def run(self) -> None:
        threading.Thread(
            target=self._outbox.keep_delivering, args=[self._heartbeat], daemon=True
        ).start()
        with terminal.reading_keys(self._press):
            await asyncio.gather(self._microphone.keep_open(), self._show_status(), self._serve())

    async def _serve(self) -> None:
        while True:
            script, withdraws = await self._await_person()
            self._line = _KioskLine(self._microphone, script)
            if withdraws:
                await run_withdrawal(self._line, KioskSubmitter(self._outbox))
            else:
                self._microphone.listener = self._line.hear
                await run_visit(self._line, script, partial(KioskSubmitter, self._outbox))
            self._line = self._microphone.listener = None

    async def _await_person(self) -> tuple[Script, bool]:
        """Return the script in the person's language, and whether they came to withdraw."""
        shown, self._pressed, withdraws_until = None, "", 0.0
        while True:
            script, withdraws = self._outbox.script, time.monotonic() < withdraws_until
            obstacle = None if withdraws else self._obstacle()
            languages = {
                str(number): one
                for number, one in enumerate(script.languages, 1)
                if not obstacle and (one.is_full or not withdraws)
            }
            full = [one for one in script.languages if one.is_full]
            key, self._pressed = self._pressed, ""
            if key in languages:
                return script.in_language(languages[key].language), withdraws
            if key == terminal.WITHDRAW and len(full) == 1:
                return script.in_language(full[0].language), True
            if key == terminal.WITHDRAW and full:  # the next key chooses the language
                withdraws_until = time.monotonic() + script.patience_s
                continue
            if (page := terminal.start_page(script, languages, obstacle, withdraws)) != shown:
                terminal.draw(*(shown := page))
            await asyncio.sleep(3 * _TICK_S)

    def _obstacle(self) -> str | None:
        if self._microphone.problem:
            return "no_microphone"
        return None if self._outbox.has_room(self._microphone.rate_hz) else "closed"

    def _press(self, key: str) -> None:
        if self._line:
            self._line.press(key)
        else:
            self._pressed = key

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
