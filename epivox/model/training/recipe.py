"""A recipe says how a network is trained: as published, or as epivox does by default."""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from pathlib import Path

from pydantic import BaseModel, Field

from epivox.audio.mel import MelSettings
from epivox.audio.speech import SpeechSettings
from epivox.audio.trimming import TrimSettings
from epivox.errors import InputError, validate
from epivox.messages import Channel, Task
from epivox.model.preprocess import Preprocessing


class NetworkRecipe(BaseModel, frozen=True, extra="forbid"):
    preprocessing: Preprocessing
    min_seconds: dict[Task, float]
    """Recordings with less are left out of training, and are unusable in service."""
    backbone: str = "densenet121.tv_in1k"
    weights: Path | None = None
    blocks: int | None = Field(None, ge=1, le=4)
    """This many of a DenseNet's four blocks are kept."""
    head_only: bool = False
    learning_rate: float = Field(gt=0)
    head_rate_factor: float = 1.0
    weight_decay: float = Field(0.1, ge=0)
    batch: int = Field(ge=2)
    steps: int = Field(ge=10)
    patience: int | None = None
    """Stop after this many checks without a gain. Without it, the rate falls to zero instead."""
    check_every: int = Field(100, ge=1)
    spec_augment: bool = True
    degraded_share: float = Field(0.0, ge=0, le=1)
    balance: float = Field(0.0, ge=0, le=1)
    """This says how far the classes are evened out within each age group, sex and site."""
    channel: Channel | None = None
    """Learn and validate the score on this channel alone."""
    grade_column: str | None = None
    ridge: float | None = Field(None, ge=0)
    """Afterwards, fit the score again on whole recordings, with this penalty. After fine-tuning
    that costs robustness to noise."""
    specificity: float | None = Field(None, ge=0.5, lt=1)
    """This sets the threshold. Without it, a segment votes for its likelier class."""
    min_sensitivity: float = Field(0, ge=0, le=1)
    """The threshold is lowered, if needed, until the first task reaches this."""
    int8: bool = True
    """Serve a DenseNet's convolutions in 8 bits. Other backbones stay in floating point."""
    folds: int = Field(5, ge=2)
    seed: int = 0

    @property
    def quantized(self) -> bool:
        return self.int8 and self.backbone.startswith("densenet")

    def searched(self) -> str:
        """Describe the settings that a search may vary."""
        least = ", ".join(f"{seconds:g} s of {task}" for task, seconds in self.min_seconds.items())
        return (
            f"learning rate {self.learning_rate:g}, weight decay {self.weight_decay:g}, segments of"
            f" {self.preprocessing.speech.segment_s:g} s, and at least {least}"
        )

    def describe(self, validating_folds: int) -> str:
        """Describe the training and its validation, for the model card."""
        part = "Only the head of" if self.head_only else "All of"
        cut = self.blocks in (1, 2, 3) and self.backbone.startswith("densenet")
        network = f"`{self.backbone}`" + (f" up to dense block {self.blocks}" if cut else "")
        return (
            f"{part} {network} was trained with {self.searched()}. The counts come from"
            f" {validating_folds} of {self.folds} folds by person, each scored by an exported"
            f" {'8-bit ' * self.quantized}network that never heard it."
        )

    def changed(self, changes: Mapping[str, object]) -> "NetworkRecipe":
        """Return a checked copy with changes. A dotted name reaches inside, and None is ignored."""
        fields = self.model_dump()
        for name, value in changes.items():
            if value is not None:
                *parents, last = name.split(".")
                parent = reduce(lambda part, key: part.get(key, {}), parents, fields)
                if last not in parent:
                    raise InputError(f"the recipe has no setting {name}")
                parent[last] = value
        return validate(NetworkRecipe, fields)


PAPER = NetworkRecipe(
    preprocessing=Preprocessing(
        denoise=True,
        separate=True,
        speech=SpeechSettings(rate_hz=16_000),
        mel=MelSettings(bands=128, frames=250, low_hz=0, high_hz=8000),
    ),
    min_seconds=dict.fromkeys(("speech", "sentence", "vowel", "cough"), 30.0),
    learning_rate=1e-5,
    batch=64,
    steps=10_000,
    patience=5,
)

DEFAULT = NetworkRecipe(
    preprocessing=Preprocessing(mel=MelSettings(hops_ms=(20, 20, 40), floor=1e-4)),
    min_seconds={"speech": 3.0, "sentence": 0.8, "vowel": 1.0, "cough": 0.2},
    blocks=2,
    learning_rate=1e-4,
    head_rate_factor=15,
    batch=32,
    steps=500,
    spec_augment=False,
    degraded_share=0.75,
    balance=0.5,
    specificity=0.85,
)


def default_for(tasks: Collection[Task]) -> NetworkRecipe:
    """Return the default recipe for these tasks, which differs for coughs alone.

    A cough keeps no margin: the silence around it shows only how its file was cut. Coughs are too
    little sound to tune a backbone on, so only the heads are fitted. They make one or two segments,
    so 8 bits would save little.
    """
    if set(tasks) != {"cough"}:
        return DEFAULT
    tight = SpeechSettings(trim=TrimSettings(), margin_ms=0, vad_mode=0, vad_range_db=40)
    preprocessing = Preprocessing(speech=tight).model_dump()
    return DEFAULT.changed(
        {"preprocessing": preprocessing, "head_only": True, "steps": 10, "ridge": 5, "int8": False}
    )


def parse(changes: Iterable[str]) -> dict[str, object]:
    """Read `NAME=VALUE` texts as changes. The recipe's own types convert the values."""
    pairs = [change.partition("=") for change in changes]
    if wrong := [name for name, _, value in pairs if not value]:
        raise InputError(f"{wrong[0]} is not like NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}
