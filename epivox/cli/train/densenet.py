from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from epivox.cli.manifest import CohortChoices, Manifests, Negative, Positive
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices
from epivox.cli.train.options import Backgrounds
from epivox.cli.train.svm import Caveat, Detects, ModelFolder, ModelName, Notes

_SEARCH = "Repeat it to search."
Values = Annotated[list[float] | None, typer.Option(help=_SEARCH)]


def densenet(
    manifests: Manifests,
    out: ModelFolder,
    recipe: Literal["default", "paper"] = "default",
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
    backgrounds: Backgrounds = None,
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
    """Train a DenseNet, or another backbone, on mel images. Run it again to resume."""
    with needs_extra("train"):
        from epivox.model.folder import SEPARATOR
        from epivox.model.preprocess import Preprocessor
        from epivox.model.training import recipe as recipes
        from epivox.model.training.corpus import read_backgrounds
        from epivox.model.training.densenet import Trainer
        from epivox.model.training.manifest import plan_classes, read_manifests, select_cohorts
        from epivox.model.training.network import choose_accelerator
        from epivox.model.training.publishing import Naming, claim_folder
        from epivox.model.training.search import SearchGrid, choose_tasks
        from epivox.model.training.study import Study
        from epivox.tables import read_text

    examples = select_cohorts(read_manifests(manifests, columns), cohorts)
    tasks = choose_tasks(examples, task or [])
    studied = [one for one in examples if one.task in tasks]
    _, flagged = plan_classes(studied, negative, positive or [])
    labels = dict(Counter(one.label for one in studied))
    typer.echo(f"Labels: {labels}. Positive: {', '.join(flagged)}.", err=True)

    base = recipes.PAPER if recipe == "paper" else recipes.default_for(tasks)
    base = base.changed({"backbone": backbone, "weights": weights, "steps": steps, "seed": seed})
    base = base.changed({"head_only": head_only or None, **recipes.parse(changes or [])})
    grid = SearchGrid(learning_rate, weight_decay, segment_seconds, min_seconds)
    candidates = grid.recipes(base, tasks)
    text = read_text(notes) if notes else ""
    naming = Naming(name or out.resolve().name, detects or " or ".join(flagged), caveat, text)
    claim_folder(out, "densenet")
    separator = SEPARATOR.read_bytes() if base.preprocessing.separate else None
    accelerator, sounds = choose_accelerator(device), read_backgrounds(backgrounds or [])
    study = Study(examples, flagged, tasks, base, Preprocessor(base.preprocessing, separator))
    print(Trainer(study, naming, sounds, separator, accelerator, out).train(candidates, keep_folds))
