"""The DenseNet screener finds the voice, scores each segment, and takes the majority."""

import math
from collections.abc import Sequence

import numpy as np

from epivox.audio import Floats, Pcm, piece_bounds
from epivox.audio.quality import measure_quality
from epivox.audio.speech import cut_segments
from epivox.messages import Task, Verdict
from epivox.model.folder import Model
from epivox.model.preprocess import Preprocessor
from epivox.model.runtime import open_graph

_SURELY_A_VOICE = 0.9


class _UnusableError(Exception):
    """A recording cannot be judged. The message is the reason."""


class DenseNetScreener:
    def __init__(self, model: Model, accelerator: str = "cpu") -> None:
        self.description = model.manifest.description
        self._validated = model.manifest.validated
        self._preprocessor = Preprocessor(model.manifest.preprocessing, model.separator)
        self._graph = open_graph(model.graph, accelerator)

    def screen(self, recordings: Sequence[tuple[Task, Pcm]]) -> Verdict:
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
        score, voice = np.median(np.concatenate(heard), axis=0).tolist()
        marks = {"caution": caution}
        if voice < _SURELY_A_VOICE:
            marks |= {"outcome": "uncertain", "reason": "unlike the voices that the model knows"}
        return self.description.verdict(score).model_copy(update=marks)

    def _voice_segments(self, task: Task, pcm: Pcm) -> Floats:
        """Score the segments that are a voice: segments by (score, chance of being a voice)."""
        settings = self._preprocessor.settings
        batches, seconds, size = [], 0.0, self._graph.batch
        for start, stop in piece_bounds(len(pcm)):
            activity = self._preprocessor.activity(pcm[start:stop])
            if activity.seconds:
                seconds += activity.seconds
                segments = cut_segments(activity.samples, settings.speech)
                for first in range(0, len(segments), size):
                    images = self._preprocessor.images(segments[first : first + size])
                    batches.append(self._graph(images))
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
