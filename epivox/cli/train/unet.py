from pathlib import Path
from typing import Annotated

import typer

from epivox.cli.manifest import Manifests
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices
from epivox.cli.train.options import Backgrounds


def unet(
    manifests: Manifests,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.", metavar="FILE")],
    backgrounds: Backgrounds = None,
    columns: ColumnChoices = None,
    steps: Annotated[int, typer.Option(min=20)] = 3000,
    seed: int = 0,
) -> None:
    """Train the U-Net that removes music and background. Labels are not used."""
    with needs_extra("train"):
        from epivox.model.datasets.corpus import map_audio, read_backgrounds
        from epivox.model.datasets.manifest import read_manifests
        from epivox.model.densenet.training.unet import train_separator

    examples = read_manifests(manifests, columns)
    audio = map_audio([one.path for one in examples])
    voices = [(one.task, pcm) for one, pcm in zip(examples, audio, strict=True)]
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(train_separator(voices, read_backgrounds(backgrounds or []), steps, seed))
