from pathlib import Path
from typing import Annotated

import typer

from epivox.cli.manifest import CohortChoices, Negative, Positive
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices
from epivox.cli.train.svm import Caveat, Detects, ModelFolder, ModelName, Notes


def symptoms(
    tables: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE...",
            help="Manifests, or tables with the columns person, label and symptoms."
            " A column of yes and no for each symptom will do too.",
        ),
    ],
    out: ModelFolder,
    name: ModelName = None,
    detects: Detects = None,
    caveat: Caveat = "Not a diagnosis.",
    negative: Negative = "healthy",
    positive: Positive = None,
    cohorts: CohortChoices = None,
    columns: ColumnChoices = None,
    specificity: Annotated[float, typer.Option(min=0.5, max=0.999, help="Sets the cut.")] = 0.85,
    notes: Notes = None,
) -> None:
    """Fit a model that scores the six answers about symptoms. It needs no recordings."""
    with needs_extra("train"):
        from epivox.model.datasets.answers import read_answers
        from epivox.model.datasets.manifest import plan_classes, select_cohorts
        from epivox.model.folder import claim_folder
        from epivox.model.provenance import provenance_notice
        from epivox.model.symptoms.training import train_symptoms
        from epivox.model.training.publishing import Naming
        from epivox.tables import read_text

    visits = select_cohorts(read_answers(tables, columns), cohorts)
    _, flagged = plan_classes(visits, negative, positive or [])
    text = read_text(notes) if notes else ""
    naming = Naming(name or out.resolve().name, detects or " or ".join(flagged), caveat, text)
    claim_folder(out, "symptoms")
    print(train_symptoms(visits, flagged, specificity, naming, out))
    typer.echo(provenance_notice(out), err=True)
