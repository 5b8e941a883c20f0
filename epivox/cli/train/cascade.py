from typing import Annotated

import typer

from epivox.cli.manifest import CohortChoices, Manifests
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices
from epivox.cli.train.svm import Caveat, Detects, ModelFolder, ModelName, Notes


def cascade(
    manifests: Manifests,
    first: Annotated[str, typer.Option(help="Against healthy people.", metavar="NAME_OR_DIR")],
    second: Annotated[str, typer.Option(help="Against other illness.", metavar="NAME_OR_DIR")],
    positive: Annotated[list[str], typer.Option(help="The label that both look for. Repeatable.")],
    out: ModelFolder,
    name: ModelName = None,
    detects: Detects = None,
    caveat: Caveat = "Not a diagnosis.",
    cohorts: CohortChoices = None,
    columns: ColumnChoices = None,
    notes: Notes = None,
) -> None:
    """Put two trained models in a row, so that only what both flag is flagged."""
    with needs_extra("train"):
        from epivox.model.datasets.manifest import known_labels, read_manifests, select_cohorts
        from epivox.model.ensemble.training.cascade import train_cascade
        from epivox.model.folder import claim_folder, model_folder
        from epivox.model.provenance import provenance_notice
        from epivox.model.training.publishing import Naming
        from epivox.tables import read_text

    examples = select_cohorts(read_manifests(manifests, columns), cohorts)
    flagged = known_labels(examples, positive)
    text = read_text(notes) if notes else ""
    naming = Naming(name or out.resolve().name, detects or " or ".join(flagged), caveat, text)
    claim_folder(out, "cascade")
    print(train_cascade(examples, model_folder(first), model_folder(second), flagged, naming, out))
    typer.echo(provenance_notice(out), err=True)
