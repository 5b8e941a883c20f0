"""A draft holds what a person has given so far in a visit, before anything is submitted."""

from dataclasses import dataclass, field

from epivox.messages import NO_ANSWERS, Answers, Recording, Task
from epivox.streams.visit.advice import Advice, Part, PartAdvice, part_of
from epivox.streams.visit.line import Line
from epivox.streams.visit.script import Script, Step

MAX_TRIES = 3


@dataclass
class Draft:
    script: Script
    answers: Answers = NO_ANSWERS
    may_keep: bool = False
    recordings: dict[Task, list[Recording]] = field(default_factory=dict)
    faults: dict[Task, str] = field(default_factory=dict)
    """This holds the last fault of each task at which no attempt was usable."""
    has_changed: bool = True
    """This is false while the draft is the same as what was last submitted."""

    @property
    def all_recordings(self) -> list[Recording]:
        return [recording for trials in self.recordings.values() for recording in trials]

    @property
    def can_count(self) -> bool:
        answered = self.answers.symptoms is not None
        return bool(self.recordings) or (answered and self.script.answers_suffice)

    def parts(self, advice: Advice) -> dict[Part, PartAdvice]:
        """Add to the models' advice the parts that they did not get, or gave no word on."""
        given: list[Part] = [*map(part_of, self.recordings)]
        if self.answers.symptoms is not None and self.can_count:
            given.append("answers")
        parts = {
            part_of(task): PartAdvice(outcome="unusable", cause=fault)
            for task, fault in self.faults.items()
            if part_of(task) not in given
        }
        if "whole" not in advice.parts:
            parts |= dict.fromkeys(given, PartAdvice(outcome=None))
        return parts | advice.parts

    async def record(self, line: Line, step: Step) -> None:
        """Record one step in up to `MAX_TRIES` attempts, and keep what is usable.

        Short attempts at free speech add up. For any other task, a short attempt is kept only if
        no attempt was good. What is usable replaces the task's earlier recordings.
        """
        kept: list[Recording] = []
        advice: list[str] = []
        good, fallback, fault = 0, None, None
        try:
            for tries_left in reversed(range(MAX_TRIES)):
                may_skip = self.script.prompts.is_full and (self.can_count or bool(kept))
                if not await line.instruct([*advice, step.task], may_skip):
                    return
                # The last try is left to the models, so that no unusual voice is turned away.
                attempt = await line.record(step, needs_voice=tries_left > 0)
                fault = attempt.fault
                advice = [self.script.prompts.nearest(fault or "again")]
                if not attempt.usable:
                    continue
                recording = Recording(task=step.task, audio=attempt.wav())
                if not fault:
                    kept.append(recording)
                    good += 1
                    if good == step.trials:
                        return
                elif step.task == "speech":
                    kept.append(recording)
                    left_s = max(step.wanted_s - attempt.speech_s, 1.25 * step.least_s)
                    step = step.model_copy(update={"wanted_s": left_s})
                else:
                    fallback = recording
        finally:
            if fallback and not good:
                kept.append(fallback)
            if kept:
                self.recordings[step.task], self.has_changed = kept, True
            elif fault:
                self.faults[step.task] = fault
