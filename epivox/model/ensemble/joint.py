"""This module holds what fusions and cascades share, as models made of other models."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import StringConstraints

from epivox.audio import Pcm
from epivox.errors import InputError
from epivox.messages import Answers, Task, Verdict
from epivox.model import Screener
from epivox.model.folder import ModelManifest


class JointManifest(ModelManifest, frozen=True):
    members: dict[Annotated[str, StringConstraints(pattern="^[a-z]+$")], str]
    """This gives each member's version by its role, which is also the name of its folder."""


class JointScreener(Screener):
    def __init__(self, manifest: JointManifest, members: Mapping[str, Screener]) -> None:
        self.description, self.members = manifest.description, members
        for role, version in manifest.members.items():
            if members[role].description.version != version:
                raise InputError(f"the {role} folder of {self.description.name} has been replaced")

    def ask(self, role: str, recordings: Sequence[tuple[Task, Pcm]], answers: Answers) -> Verdict:
        model = self.members[role].description
        if not (model.is_symptoms_only or model.accepts(task for task, _ in recordings)):
            return model.verdict(reason=f"no {' or '.join(model.min_seconds)} was recorded")
        return self.members[role].screen(recordings, answers)

    def conclude(self, score: float | None, verdicts: Sequence[Verdict]) -> Verdict:
        """Make the verdict for a score, with the members' reasons, doubts and cautions."""
        if score is None:
            return self.description.verdict(
                reason=next(v.reason for v in verdicts if v.score is None)
            )
        cautions = dict.fromkeys(one.caution for one in verdicts if one.caution)
        update = {"caution": "; ".join(cautions) or None}
        if doubts := [one.reason for one in verdicts if one.outcome == "uncertain"]:
            update |= {"outcome": "uncertain", "reason": doubts[0]}
        return self.description.verdict(score).model_copy(update=update)
