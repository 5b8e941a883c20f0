"""This module runs a visit from start to end: consent, the questions, the tasks, and the answer."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from epivox.errors import InputError, UnavailableError
from epivox.streams.visit.advice import Advice, Statement, part_of, statements_about
from epivox.streams.visit.draft import MAX_TRIES, Draft
from epivox.streams.visit.line import (
    Ending,
    Line,
    PersonLeftError,
    WantsToWithdrawError,
    WithdrawnError,
)
from epivox.streams.visit.questions import QUESTIONS
from epivox.streams.visit.script import Script, Step
from epivox.streams.visit.submitter import Submitter

log = logging.getLogger(__name__)

ANSWER_WITHIN_S = 15.0
_ACT_ON_SYMPTOMS = Statement(["symptoms"])


async def run_visit(line: Line, script: Script, new_submitter: Callable[[], Submitter]) -> None:
    """Take one person through a script that is in their language.

    If they cancel, nothing counts. If they leave early, what they gave counts only on a line that
    `submits_on_leaving`.
    """
    visit = _Visit(line, script, new_submitter)
    with suppress(PersonLeftError):
        try:
            await visit.run()
        except WithdrawnError:
            await visit.cancel()
        except WantsToWithdrawError:
            await run_withdrawal(line, new_submitter())


async def run_withdrawal(line: Line, submitter: Submitter) -> None:
    """Ask for a referral code, erase its screening, and say how that ended."""
    with suppress(PersonLeftError, WithdrawnError):
        for tries_left in reversed(range(MAX_TRIES)):
            outcome = await _erase(submitter, await line.ask_for_code())
            ending = Ending(outcome, [Statement([outcome])])
            if outcome == "not_found" and tries_left:
                ending = ending._replace(offer="enter_again")
            if not await line.conclude(ending):
                return


async def _erase(submitter: Submitter, code: str) -> str:
    try:
        return await submitter.withdraw(code)
    except (InputError, UnavailableError) as error:
        log.error("a screening was not erased: %s", error)
        return "erase_failed"


class _Visit:
    def __init__(self, line: Line, script: Script, new_submitter: Callable[[], Submitter]) -> None:
        self._line, self._script, self._new_submitter = line, script, new_submitter
        self._draft = Draft(script)
        self._consented = False
        self._submitted: Submitter | None = None
        """This sent the screening that counts now. Another try puts a new one in its place."""

    async def run(self) -> None:
        line, script, draft = self._line, self._script, self._draft
        consent = ["consent", "consent_questions"] if script.questions else ["consent"]
        if not await line.ask_consent(consent):
            return await self.cancel()
        self._consented = True
        with suppress(*[PersonLeftError] * line.submits_on_leaving):
            await self._gather()

        for tries_left in reversed(range(MAX_TRIES)):
            if draft.can_count and draft.has_changed:
                draft.has_changed = False
                if trouble := await self._submit():
                    return await self._say(trouble)
            if not (steps := await self._answer(may_retry=tries_left > 0)):
                return None
            line.reopen()
            await self._record(steps, steps_before=0)
        return None

    async def cancel(self) -> None:
        """Keep nothing, not even a screening that an earlier try has submitted."""
        self._line.commit()
        if self._submitted and not await self._take_back(self._submitted):
            return await self._say("erase_failed")
        if not self._consented:
            return await self._say("declined")
        return await self._say("cancelled", self._script.prompts.nearest("nothing_kept"))

    async def _gather(self) -> None:
        line, script, draft = self._line, self._script, self._draft
        draft.may_keep = script.ask_to_keep and bool(script.steps) and await line.ask_to_keep()
        for number, name in enumerate(script.questions, 1):
            line.position = number, len(script.questions) + len(script.steps)
            question = QUESTIONS[name]
            draft.answers = question.answer(draft.answers, await line.ask(question))
        await self._record(script.steps, steps_before=len(script.questions))

    async def _record(self, steps: list[Step], steps_before: int) -> None:
        for number, step in enumerate(steps, steps_before + 1):
            self._line.position = number, steps_before + len(steps)
            await self._draft.record(self._line, step)
        self._line.position = None

    async def _submit(self) -> str | None:
        """Submit the draft in place of any earlier try, and name the trouble if there is any."""
        line, draft, submitter = self._line, self._draft, self._new_submitter()
        await line.hand_over(submitter.referral_code)
        if not line.commit():
            raise WithdrawnError
        if self._submitted and not await self._take_back(self._submitted):
            return "failed"
        prompts = self._script.prompts
        language = prompts.language if prompts.is_full else None  # format 1 allowed any text
        submitting = asyncio.create_task(
            submitter.submit(draft.all_recordings, draft.may_keep, draft.answers, language)
        )
        with suppress(PersonLeftError):
            await line.ask_to_wait()
        try:
            confirmed = (await submitting).confirmed
        except (InputError, UnavailableError) as error:
            log.error("a screening was not saved: %s", error)
            return "failed"
        self._submitted = submitter
        return None if confirmed else "unconfirmed"

    async def _take_back(self, submitter: Submitter) -> bool:
        if erased := await _erase(submitter, submitter.referral_code) != "erase_failed":
            self._submitted = None
        return erased

    async def _answer(self, may_retry: bool) -> list[Step]:
        """Tell the answer, and return the steps that the person wants to record again."""
        if not self._line.commit():
            raise WithdrawnError
        while True:
            advice = await self._await_advice()
            ending = self._ending(advice)
            steps = self._unusable_steps(ending.advice) if may_retry else []
            if advice is None and self._script.prompts.is_full:
                ending = ending._replace(offer="look_again")
            elif steps:
                ending = ending._replace(offer="try_again")
            else:
                self._draft.recordings.clear()  # the rest of a call is long, and needs no audio
            if not await self._line.conclude(ending):
                return []
            if ending.offer == "try_again":
                return steps

    async def _await_advice(self) -> Advice | None:
        """Return None if the screening is not scored in time."""
        if not self._submitted:
            return Advice(recording="unusable")
        advice = None
        with suppress(InputError, UnavailableError, TimeoutError):
            async with asyncio.timeout(ANSWER_WITHIN_S):
                while (advice := await self._submitted.advice()) is None:
                    await self._line.wait(0.3)
        return advice

    def _ending(self, advice: Advice | None) -> Ending:
        recording = advice.recording if advice else None
        summary = recording or "received"
        if not self._script.prompts.is_full:
            return Ending(summary, [Statement([summary], recording), _ACT_ON_SYMPTOMS], self._code)
        parts = self._draft.parts(advice or Advice())
        if advice is None:
            parts = {part: one for part, one in parts.items() if one.outcome}
        statements = statements_about(parts)
        if advice is None:
            statements.append(Statement(["late"]))
        elif not self._submitted:
            statements.append(Statement(["nothing_kept"]))
        told = Advice(recording=recording, parts=parts)
        return Ending(summary, [*statements, _ACT_ON_SYMPTOMS], self._code, advice=told)

    def _unusable_steps(self, advice: Advice) -> list[Step]:
        unusable = {part for part, one in advice.parts.items() if one.outcome == "unusable"}
        return [step for step in self._script.steps if unusable & {"whole", part_of(step.task)}]

    @property
    def _code(self) -> str | None:
        return self._submitted.referral_code if self._submitted else None

    async def _say(self, summary: str, prompt: str | None = None) -> None:
        """End with one prompt, which a site's own folder of format 1 may lack."""
        prompt = prompt or summary
        notice = [Statement([prompt])] if prompt in self._script.prompts.spoken else []
        await self._line.conclude(Ending(summary, [*notice, _ACT_ON_SYMPTOMS], self._code))
