from pathlib import Path
from typing import Annotated, Literal

import typer

from epivox.cli.manifest import CohortChoices, Manifests, Negative, Positive
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices

ModelFolder = Annotated[Path, typer.Option(help="The model's folder.", metavar="DIR")]
ModelName = Annotated[str | None, typer.Option(help="Default: the folder's name.")]
Detects = Annotated[str | None, typer.Option(help="Default: the flagged labels.")]
Caveat = Annotated[str, typer.Option(help="Shown beside its results.")]
Notes = Annotated[Path | None, typer.Option(exists=True, help="Text for the card.")]


def svm(
    manifests: Manifests,
    out: ModelFolder,
    name: ModelName = None,
    detects: Detects = None,
    caveat: Caveat = "Not a diagnosis.",
    negative: Negative = "healthy",
    positive: Positive = None,
    cohorts: CohortChoices = None,
    columns: ColumnChoices = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            "--task",
            metavar="TASK[=SECONDS]",
            help="A task to use, and the least sound that it needs. Repeatable. Default: all.",
        ),
    ] = None,
    features: Annotated[
        Literal["epivox", "compare"],
        typer.Option(help="compare is openSMILE's ComParE 2016, licensed for research only."),
    ] = "epivox",
    folds: Annotated[int, typer.Option(min=2)] = 10,
    notes: Notes = None,
    seed: int = 0,
) -> None:
    """Train an SVM for each pair of classes and task, on acoustic features."""
    with needs_extra("train"):
        from epivox.model.datasets.manifest import plan_classes, read_manifests, select_cohorts
        from epivox.model.folder import claim_folder
        from epivox.model.provenance import provenance_notice
        from epivox.model.svm.training.fit import SvmRecipe, measure_visits, plan_tasks
        from epivox.model.svm.training.trainer import train_svm
        from epivox.model.training.publishing import Naming
        from epivox.tables import read_text

    examples = select_cohorts(read_manifests(manifests, columns), cohorts)
    min_seconds = plan_tasks(examples, tasks or [])
    examples = [one for one in examples if one.task in min_seconds]
    classes, flagged = plan_classes(examples, negative, positive or [])
    recipe = SvmRecipe(classes, flagged, min_seconds, features, folds=folds, seed=seed)
    text = read_text(notes) if notes else ""
    naming = Naming(name or out.resolve().name, detects or " or ".join(flagged), caveat, text)
    claim_folder(out, "svm")
    print(train_svm(measure_visits(examples, recipe), recipe, naming, out))
    typer.echo(provenance_notice(out), err=True)
