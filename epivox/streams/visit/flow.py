"""This module runs a visit from start to end: consent, the tasks, and the answer."""

import asyncio
import logging
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol

from epivox.errors import InputError, UnavailableError
from epivox.messages import Outcome, Recording
from epivox.streams.visit.line import Line, PersonLeftError, WithdrawnError
from epivox.streams.visit.script import Script, Step

log = logging.getLogger(__name__)

MAX_TRIES = 3
_ANSWER_WITHIN_S = 15

Answer = Outcome | Literal["received"]
"""This names the prompt that ends a visit. `received` says that there is no personal result."""


class Submitted(NamedTuple):
    referral_code: str
    confirmed: bool = True
    """If not, nobody knows whether the screening was saved. If it was not, that is reported."""


class Submitter(Protocol):
    """A submitter sends one visit's recordings to be scored, and fetches the answer.

    Both methods may raise `UnavailableError`.
    """

    async def submit(self, recordings: list[Recording], training_consent: bool) -> Submitted:
        """Submit the screening, and return once it is durable. After an error, nothing is kept."""

    async def answer(self) -> Answer | None:
        """Return what to tell the person, or None until the screening is scored."""


async def run_visit(line: Line, script: Script, submitter: Submitter) -> None:
    """Take one person through the script.

    If they hang up, the usable sound recorded so far is submitted. If they cancel, nothing is.
    """
    recordings: list[Recording] = []
    consented = may_keep = False
    with suppress(PersonLeftError, WithdrawnError):
        if consented := await line.ask_consent():
            may_keep = script.ask_to_keep and await line.ask_to_keep()
            for step in script.steps:
                await _record(line, step, recordings)

    kept = line.commit()
    with suppress(PersonLeftError):
        if not (consented and kept):
            await line.conclude(["cancelled" if consented else "declined", "symptoms"], None)
        elif not recordings:
            await line.conclude(["unusable", "symptoms"], None)
        else:
            await _answer(line, script, submitter, recordings, may_keep)


async def _record(line: Line, step: Step, recordings: list[Recording]) -> None:
    """Record one step in up to `MAX_TRIES` attempts, and append what is usable to `recordings`.

    Short attempts at free speech add up. For any other task, a short attempt is kept only if no
    attempt was good.
    """
    advice: list[str] = []
    good, fallback = 0, None
    try:
        for _ in range(MAX_TRIES):
            await line.instruct([*advice, step.task])
            attempt = await line.record(step)
            advice = [attempt.fault or "again"]
            if not attempt.usable:
                continue
            recording = Recording(task=step.task, audio=attempt.wav())
            if not attempt.fault:
                recordings.append(recording)
                good += 1
                if good == step.trials:
                    return
            elif step.task == "speech":
                recordings.append(recording)
                left_s = max(step.wanted_s - attempt.speech_s, 1.25 * step.least_s)
                step = step.model_copy(update={"wanted_s": left_s})
            else:
                fallback = recording
    finally:
        if fallback and not good:
            recordings.append(fallback)


async def _answer(
    line: Line, script: Script, submitter: Submitter, recordings: list[Recording], may_keep: bool
) -> None:
    """Submit the recordings, and tell the person the answer and their code."""
    submitting = asyncio.create_task(submitter.submit(recordings, may_keep))
    with suppress(PersonLeftError):
        await line.ask_to_wait()
    try:
        code, confirmed = await submitting
    except (InputError, UnavailableError) as error:
        log.error("a screening was not saved: %s", error)
        await line.conclude(["failed", "symptoms"], None)
        return
    recordings.clear()  # the rest of a call is long, and needs no audio
    if not confirmed:  # a site's own prompts may lack this text
        notice = ["unconfirmed"] if "unconfirmed" in script.prompts.spoken else []
        await line.conclude([*notice, "symptoms"], code)
        return

    answer = None
    with suppress(UnavailableError, TimeoutError):
        async with asyncio.timeout(_ANSWER_WITHIN_S):
            while (answer := await submitter.answer()) is None:
                await line.wait(0.3)
    await line.conclude([answer or "received", "symptoms"], code)
