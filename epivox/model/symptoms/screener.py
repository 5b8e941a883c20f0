"""The symptoms screener hears nothing. It scores the answers."""

from collections.abc import Sequence

from epivox.audio import Pcm
from epivox.messages import NO_ANSWERS, Answers, Task, Verdict
from epivox.model import NOT_ANSWERED, Screener
from epivox.model.symptoms.manifest import SymptomsManifest


class SymptomsScreener(Screener):
    def __init__(self, manifest: SymptomsManifest) -> None:
        self.description, self._manifest = manifest.description, manifest

    def screen(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Verdict:
        if answers.symptoms is None:
            return self.description.verdict(reason=NOT_ANSWERED)
        return self.description.verdict(self._manifest.score(answers.symptoms))

    def judges_visits(self) -> bool:
        return True
