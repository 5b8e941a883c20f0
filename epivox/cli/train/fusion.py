from typing import Annotated

import typer

from epivox.cli.manifest import CohortChoices, Manifests, Negative, Positive
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices
from epivox.cli.train.svm import Caveat, Detects, ModelFolder, ModelName, Notes


def fusion(
    manifests: Manifests,
    out: ModelFolder,
    densenet: Annotated[
        str | None, typer.Option(help="A DenseNet model.", metavar="NAME_OR_DIR")
    ] = None,
    symptomatic: Annotated[
        str | None,
        typer.Option(
            help="A DenseNet that takes its place for people with symptoms.", metavar="DIR"
        ),
    ] = None,
    svm: Annotated[str | None, typer.Option(help="An SVM model.", metavar="DIR")] = None,
    symptoms: Annotated[
        str | None, typer.Option(help="A symptoms model.", metavar="NAME_OR_DIR")
    ] = None,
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
    """Join two or more models in one, and say whether that beats the best of them."""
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
    given = {"densenet": densenet, "symptomatic": symptomatic, "svm": svm, "symptoms": symptoms}
    folders = {role: model_folder(model) for role, model in given.items() if model}
    print(train_fusion(examples, folders, flagged, specificity, naming, out))
    typer.echo(provenance_notice(out), err=True)
