"""The DenseNet screener finds the voice, scores each segment, and pools the scores."""

import math
from collections.abc import Sequence

import numpy as np

from epivox.audio import Floats, Pcm, piece_bounds
from epivox.audio.quality import measure_quality
from epivox.messages import NO_ANSWERS, Answers, Task, Verdict
from epivox.model import Screener
from epivox.model.densenet.manifest import DenseNetModel
from epivox.model.densenet.networks import Heads, Networks
from epivox.model.densenet.preprocess import Preprocessor

_SURELY_A_VOICE = 0.9


class _UnusableError(Exception):
    """A recording cannot be judged. The message is the reason."""


class DenseNetScreener(Screener):
    def __init__(self, model: DenseNetModel, accelerator: str = "cpu") -> None:
        self.description = model.manifest.description
        self._validated = model.manifest.validated
        weights = model.weights
        self._preprocessor = Preprocessor(model.manifest.preprocessing, weights.separator)
        self._networks = Networks(self._preprocessor, weights.graph, weights.encoder, accelerator)
        self._heads = Heads.unpack(weights.heads) if weights.heads else None

    def screen(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Verdict:
        heard, reasons, caution = [], [], None
        for task, pcm in recordings:
            if not self.description.accepts([task]):
                continue
            quality = measure_quality(pcm)
            try:
                rows = self._voice_segments(task, pcm)
                if fault := self._preprocessor.settings.usable.fault(quality):
                    raise _UnusableError(f"poor sound: {fault} than the model can judge")
            except _UnusableError as reason:
                reasons.append(str(reason))
                continue
            heard.append(rows)
            if fault := self._validated.fault(quality):
                caution = f"the sound is {fault} than those that the model was validated on"
        if not heard:
            return self.description.verdict(reason=reasons[0])

        # The median passes the threshold just when most segments do: it is the majority vote.
        rows = np.concatenate(heard)
        score, voice = np.median(rows, axis=0).tolist()
        if self._heads:  # they were fitted on whole recordings' mean features
            score = float(rows[:, 0].mean())
        marks = {"caution": caution}
        if voice < _SURELY_A_VOICE:
            marks |= {"outcome": "uncertain", "reason": "unlike the voices that the model knows"}
        return self.description.verdict(score).model_copy(update=marks)

    def _voice_segments(self, task: Task, pcm: Pcm) -> Floats:
        """Score the segments that are a voice: segments by (score, chance of being a voice)."""
        settings = self._preprocessor.settings
        batches, seconds = [], 0.0
        for start, stop in piece_bounds(len(pcm)):
            activity = self._preprocessor.activity(pcm[start:stop])
            if activity.seconds:
                seconds += activity.seconds
                outputs = self._networks(self._preprocessor.segments(activity))
                batches.append(self._heads(outputs) if self._heads else outputs)
        if not batches:
            raise _UnusableError("silent")

        rows = np.concatenate(batches)
        voiced: Floats = rows[rows[:, 1] >= 0.5]
        share, needed = len(voiced) / len(rows), self.description.min_seconds[task]
        sound = "speech" if task == "sentence" else task
        if share < settings.min_voice_share:
            raise _UnusableError(f"no {sound}: the sound is mostly noise, music or something else")
        if seconds * share < needed:
            found = math.floor(seconds * share * 10) / 10
            raise _UnusableError(f"too little {sound}: {found:g} s, and {needed:g} s are needed")
        return voiced
