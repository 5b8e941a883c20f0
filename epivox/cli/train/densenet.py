from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from epivox.cli.manifest import CohortChoices, Manifests, Negative, Positive
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices
from epivox.cli.train.options import Backgrounds
from epivox.cli.train.svm import Caveat, Detects, ModelFolder, ModelName, Notes
from epivox.errors import InputError

_SEARCH = "Repeat it to search."
Values = Annotated[list[float] | None, typer.Option(help=_SEARCH)]


def densenet(
    manifests: Manifests,
    out: ModelFolder,
    recipe: Annotated[
        Literal["default", "frozen", "tuned", "paper"],
        typer.Option(help="Default: frozen for speech, unless an option asks for fine-tuning."),
    ] = "default",
    cohorts: CohortChoices = None,
    columns: ColumnChoices = None,
    negative: Negative = "healthy",
    positive: Positive = None,
    task: Annotated[
        list[str] | None, typer.Option(help="Repeatable. Default: speech and sentence, if listed.")
    ] = None,
    name: ModelName = None,
    detects: Detects = None,
    caveat: Caveat = "Not a diagnosis.",
    notes: Notes = None,
    experimental: Annotated[
        bool, typer.Option("--experimental", help="Advise nobody until it is validated locally.")
    ] = False,
    backgrounds: Backgrounds = None,
    everyday: Annotated[
        list[Path] | None,
        typer.Option(help="Speech of ordinary people, unexamined. Repeatable.", metavar="MANIFEST"),
    ] = None,
    rooms: Annotated[
        list[str] | None,
        typer.Option(help="Impulse responses of rooms. Repeatable.", metavar="DIR_OR_GLOB"),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(help="A Whisper model. Default: the shipped one.", metavar="NAME_OR_DIR"),
    ] = None,
    backbone: Annotated[str | None, typer.Option(help="Any timm model.")] = None,
    weights: Annotated[
        Path | None, typer.Option(exists=True, help="The backbone's, to skip their download.")
    ] = None,
    head_only: Annotated[bool, typer.Option("--head-only", help="Freeze the backbone.")] = False,
    learning_rate: Values = None,
    weight_decay: Values = None,
    segment_seconds: Values = None,
    min_seconds: Values = None,
    steps: int | None = None,
    seed: int | None = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting of the recipe."),
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda. Default: cuda if any.")] = None,
    keep_folds: Annotated[
        Path | None, typer.Option(help="Also write each fold's model here.", metavar="DIR")
    ] = None,
) -> None:
    """Train a DenseNet, or another backbone, on mel images. Fine-tuning resumes if run again."""
    with needs_extra("train"):
        from epivox.model.datasets.corpus import read_backgrounds
        from epivox.model.datasets.manifest import plan_classes, read_manifests, select_cohorts
        from epivox.model.densenet.training import recipe as recipes
        from epivox.model.densenet.training.network import choose_accelerator
        from epivox.model.densenet.training.search import SearchGrid, choose_tasks
        from epivox.model.densenet.training.study import Study, Unlabelled
        from epivox.model.densenet.training.trainer import Trainer
        from epivox.model.folder import claim_folder
        from epivox.model.provenance import provenance_notice
        from epivox.model.training.publishing import Naming
        from epivox.tables import read_text

    if keep_folds and keep_folds.resolve().is_relative_to(out.resolve()):
        raise InputError("--keep-folds must lie outside --out, since it says who was in training")
    examples = select_cohorts(read_manifests(manifests, columns), cohorts)
    tasks = choose_tasks(examples, task or [])
    studied = [one for one in examples if one.task in tasks]
    _, flagged = plan_classes(studied, negative, positive or [])
    labels = dict(Counter(one.label for one in studied))
    typer.echo(f"Labels: {labels}. Positive: {', '.join(flagged)}.", err=True)

    options = {"backbone": backbone, "weights": weights, "encoder": encoder, "steps": steps}
    options |= {"seed": seed, "head_only": head_only or None}
    settings = {setting: value for setting, value in options.items() if value is not None}
    grid = SearchGrid(learning_rate, weight_decay, segment_seconds, min_seconds)
    given = settings | recipes.parse(changes or [])
    base = recipes.choose_recipe(recipe, tasks, [*given, *grid.settings()]).changed(given)
    candidates = grid.recipes(base, tasks)
    text, detects = read_text(notes) if notes else "", detects or " or ".join(flagged)
    naming = Naming(name or out.resolve().name, detects, caveat, text, experimental)
    claim_folder(out, "densenet")
    accelerator = choose_accelerator(device)
    unlabelled = Unlabelled(
        backgrounds=read_backgrounds(backgrounds or []),
        rooms=[one for group in read_backgrounds(rooms or []) for one in group],
        everyday=read_manifests(everyday, everyday=True) if everyday else [],
    )
    study = Study(examples, flagged, tasks, base, unlabelled)
    print(Trainer(study, naming, accelerator, out).train(candidates, keep_folds))
    typer.echo(provenance_notice(out), err=True)
