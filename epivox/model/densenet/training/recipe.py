"""A recipe says how a model is trained: on frozen networks, by fine-tuning, or as published."""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from epivox.audio import RATE_HZ
from epivox.audio.mel import MelSettings
from epivox.audio.speech import SpeechSettings
from epivox.audio.trimming import TrimSettings
from epivox.errors import InputError, validate
from epivox.messages import Channel, Task
from epivox.model.densenet.manifest import SEPARATOR
from epivox.model.densenet.preprocess import Preprocessing, Preprocessor

DENSENET = "densenet121.tv_in1k"


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """These settings apply however a model is trained."""

    preprocessing: Preprocessing
    min_seconds: dict[Task, float]
    """Recordings with less are left out of training, and are unusable in service."""
    weights: Path | None = None
    blocks: int | None = Field(None, ge=1, le=4)
    """This many of a DenseNet's four blocks are kept."""
    channel: Channel | None = None
    """Learn and validate the score on this channel alone."""
    grade_column: str | None = None
    specificity: float | None = Field(None, ge=0.5, lt=1)
    """This sets the threshold. Without it, a segment votes for its likelier class."""
    min_sensitivity: float = Field(0, ge=0, le=1)
    """The threshold is lowered, if needed, until the first task reaches this."""
    int8: bool = True
    """Serve a DenseNet's convolutions in 8 bits. Other backbones stay in floating point."""
    folds: int = Field(5, ge=2)
    seed: int = 0

    def separator(self) -> bytes | None:
        return SEPARATOR.read_bytes() if self.preprocessing.separate else None

    def preprocessor(self) -> Preprocessor:
        return Preprocessor(self.preprocessing, self.separator())

    def searched(self) -> str:
        """Describe the settings that a search may vary."""
        least = ", ".join(f"{seconds:g} s of {task}" for task, seconds in self.min_seconds.items())
        return f"segments of {self.preprocessing.speech.segment_s:g} s, and at least {least}"

    def describe(self) -> str:
        """Describe the training in a sentence, for the model card."""
        raise NotImplementedError

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Return a checked copy with changes. A dotted name reaches inside, and None is ignored."""
        fields = self.model_dump()
        for name, value in changes.items():
            if value is not None:
                *parents, last = name.split(".")
                parent = reduce(lambda part, key: part.get(key, {}), parents, fields)
                if last not in parent:
                    raise InputError(f"the recipe has no setting {name}")
                parent[last] = value
        return validate(type(self), fields)


class FrozenRecipe(Recipe, frozen=True):
    """Linear heads are fitted on a pretrained DenseNet and speech encoder, which do not change."""

    with_encoder: bool = True
    encoder: str | None = None
    """This names a Whisper model or its folder. Without it, the shipped encoder is used."""
    copies_per_s: float = Field(3.0, gt=0)
    """A labelled recording is also heard in this many degraded copies for each second of speech."""
    penalty: float = Field(1000.0, gt=0)
    """This is the ridge regression's penalty, with a weight of 1 for each person."""
    steadiness: float = Field(3.0, ge=0)
    """This adds weight to the differences between the scores of one recording's copies."""
    everyday_share: float = Field(0.33, gt=0, lt=1)
    """Everyday speakers together get this share of the weight."""

    def describe(self) -> str:
        network = f"`{DENSENET}` up to dense block {self.blocks or 4}"
        if self.with_encoder:
            network += f" and the first two encoder blocks of `{self.encoder or 'whisper-tiny'}`"
        return f"Linear heads were fitted on the frozen {network}, with {self.searched()}."


class TuningRecipe(Recipe, frozen=True):
    """A pretrained image network is trained further, by gradient descent."""

    backbone: str = DENSENET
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
    ridge: float | None = Field(None, ge=0)
    """Afterwards, fit the score again on whole recordings, with this penalty. After fine-tuning
    that costs robustness to noise."""

    @property
    def quantized(self) -> bool:
        return self.int8 and self.backbone.startswith("densenet")

    def searched(self) -> str:
        rates = f"learning rate {self.learning_rate:g}, weight decay {self.weight_decay:g}"
        return f"{rates}, {super().searched()}"

    def describe(self) -> str:
        part = "Only the head of" if self.head_only else "All of"
        cut = self.blocks in (1, 2, 3) and self.backbone.startswith("densenet")
        network = f"`{self.backbone}`" + (f" up to dense block {self.blocks}" if cut else "")
        return f"{part} {network} was trained with {self.searched()}."


PAPER = TuningRecipe(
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

TUNED = TuningRecipe(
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

COUGHS = TUNED.model_copy(
    update={
        "preprocessing": Preprocessing(
            speech=SpeechSettings(trim=TrimSettings(), margin_ms=0, vad_mode=0, vad_range_db=40)
        ),
        "head_only": True,
        "steps": 10,
        "ridge": 5,
        "int8": False,
    }
)
"""A cough keeps no margin: the silence around it shows only how its file was cut. Coughs are too
little sound to tune a backbone on, so only the heads are fitted. They make one or two segments, so
8 bits would save little."""

FROZEN = FrozenRecipe(
    preprocessing=Preprocessing(
        speech=SpeechSettings(rate_hz=RATE_HZ, margin_ms=30, spare_s=1.0, most_segments=5),
        mel=MelSettings(hops_ms=(79, 79, 77), frames=32, floor=4e-4),
    ),
    min_seconds=TUNED.min_seconds,
    blocks=1,
    specificity=0.85,
)


def choose_recipe(name: str, tasks: Collection[Task], settings: Collection[str]) -> Recipe:
    """Return the named recipe, or the default one for these tasks.

    For speech that is `FROZEN`, unless one of the settings to be changed asks for fine-tuning.
    """
    if named := {"paper": PAPER, "tuned": TUNED, "frozen": FROZEN}.get(name):
        return named
    if set(tasks) == {"cough"}:
        return COUGHS
    tuning = TuningRecipe.model_fields.keys() - FrozenRecipe.model_fields.keys()
    return FROZEN if set(tasks) <= {"speech", "sentence"} and not tuning & {*settings} else TUNED


def parse(changes: Iterable[str]) -> dict[str, object]:
    """Read `NAME=VALUE` texts as changes. The recipe's own types convert the values."""
    pairs = [change.partition("=") for change in changes]
    if wrong := [name for name, _, value in pairs if not value]:
        raise InputError(f"{wrong[0]} is not like NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}
