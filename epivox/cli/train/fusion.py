from typing import Annotated

import typer

from epivox.cli.manifest import CohortChoices, Manifests, Negative, Positive
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices
from epivox.cli.train.svm import Caveat, Detects, ModelFolder, ModelName, Notes


def fusion(
    manifests: Manifests,
    densenet: Annotated[str, typer.Option(help="A DenseNet model.", metavar="NAME_OR_DIR")],
    svm: Annotated[str, typer.Option(help="An SVM model.", metavar="DIR")],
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
    """Join a DenseNet and an SVM in one model, and say whether that beats the better one."""
    with needs_extra("train"):
        from epivox.model.datasets.manifest import plan_classes, read_manifests, select_cohorts
        from epivox.model.ensemble.training.fusion import train_fusion
        from epivox.model.folder import claim_folder, model_folder
        from epivox.model.provenance import provenance_notice
        from epivox.model.training.publishing import Naming
        from epivox.tables import read_text

    examples = select_cohorts(read_manifests(manifests, columns), cohorts)
    _, flagged = plan_classes(examples, negative, positive or [])
    text = read_text(notes) if notes else ""
    naming = Naming(name or out.resolve().name, detects or " or ".join(flagged), caveat, text)
    claim_folder(out, "fusion")
    card = train_fusion(
        examples,
        {"densenet": model_folder(densenet), "svm": model_folder(svm)},
        flagged,
        specificity,
        naming,
        out,
    )
    print(card)
    typer.echo(provenance_notice(out), err=True)
