from pathlib import Path
from typing import Annotated

import typer

from epivox.cli.manifest import CohortChoices, Manifests, Negative, Positive
from epivox.cli.options import needs_extra
from epivox.cli.table_options import ColumnChoices


def evaluate(
    manifests: Manifests,
    model: Annotated[str, typer.Option(help="A shipped model or a folder.", metavar="NAME_OR_DIR")],
    out: Annotated[
        Path, typer.Option(help="Where report.html and report.json go.", metavar="DIR")
    ] = Path("evaluation"),
    negative: Negative = "healthy",
    positive: Positive = None,
    cohorts: CohortChoices = None,
    columns: ColumnChoices = None,
    everyday: Annotated[
        bool,
        typer.Option("--everyday", help="Nobody was examined: report only how many are flagged."),
    ] = False,
    prevalence: Annotated[
        float, typer.Option(min=1e-6, max=0.999, help="For the predictive values; 0.05 is 5 %.")
    ] = 0.05,
    simulate: Annotated[
        bool, typer.Option(help="Also score through a telephone, noise and a room.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the JSON report.")] = False,
) -> None:
    """Judge a model on people outside its training, beside baselines that hear no voice."""
    with needs_extra("train"):
        from epivox.model.datasets.manifest import read_manifests, select_cohorts
        from epivox.model.evaluation import report as evaluation
        from epivox.model.evaluation.rendering import render_page, render_summary

    examples = select_cohorts(read_manifests(manifests, columns, everyday=everyday), cohorts)
    out.mkdir(parents=True, exist_ok=True)
    report = evaluation.evaluate(model, examples, negative, positive or [], prevalence, simulate)
    (out / "report.json").write_text(report.model_dump_json() + "\n", encoding="utf-8")
    (out / "report.html").write_text(render_page(report), encoding="utf-8")
    print(report.model_dump_json() if as_json else render_summary(report))
    typer.echo(f"The full report: {out / 'report.html'}", err=True)
