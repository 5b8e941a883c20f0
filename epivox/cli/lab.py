from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epivox.cli.options import Data, needs_extra
from epivox.cli.table_options import ColumnChoices

if TYPE_CHECKING:
    from epivox.epi.rates import Interval

app = typer.Typer(help="Laboratory results, by referral code.", no_args_is_help=True)


@app.command("import")
def import_table(
    table: Annotated[Path, typer.Argument(help="With the columns referral_code and result.")],
    model: Annotated[
        str | None, typer.Option(help="The model whose condition was tested for.", metavar="NAME")
    ] = None,
    columns: ColumnChoices = None,
    data: Data = None,
) -> None:
    """Match results to screenings, and print the model's local accuracy."""
    with needs_extra("server"):
        from epivox.cli.adapters import chosen_store
        from epivox.surveillance.figures.accuracy import by_laboratory
        from epivox.surveillance.lab import import_results
        from epivox.surveillance.reader import Reader
        from epivox.tables import read_table

    store = chosen_store(data)
    matched = import_results(store, read_table(table, columns), model)
    counts = matched.model_dump(exclude={"model", "unknown_lines"})
    print(", ".join(f"{n} {name.replace('_', ' ')}" for name, n in counts.items()))
    if lines := matched.unknown_lines:
        shown = ", ".join(map(str, lines[:20])) + ", ..." * (len(lines) > 20)
        print(f"{len(lines)} match no screening of the last 30 days: line {shown}")
    reader = Reader(store)
    for description in (one for one in reader.models.values() if one.name == matched.model):
        for one in by_laboratory(reader, description):
            print(f"\n{one.model} {one.model_version}, {one.task} by {one.channel}: ", end="")
            print(f"{one.positives} positive, {one.negatives} negative")
            for name in _MEASURES:
                print(f"  {name.replace('_', ' '):<26} {_percent(getattr(one, name))}")


_MEASURES = "sensitivity", "specificity", "positive_predictive_value", "negative_predictive_value"


def _percent(share: "Interval | None") -> str:
    if share is None:
        return "unknown: it takes results of both flagged and unflagged people"
    return "{:.1f} % ({:.1f} to {:.1f})".format(*(100 * value for value in share))


@app.command()
def recalibrate(
    model: Annotated[str, typer.Argument(metavar="NAME_OR_DIR")],
    out: Annotated[Path, typer.Option(help="A new folder for the new version.", metavar="DIR")],
    data: Data = None,
) -> None:
    """Make a version of a model whose validation is the laboratory's results."""
    with needs_extra("server"):
        from epivox.cli.adapters import chosen_store
        from epivox.model.loading import load_screener
        from epivox.model.provenance import provenance_notice, read_provenance
        from epivox.model.recalibration import write_recalibrated
        from epivox.surveillance.figures.accuracy import recalibrated
        from epivox.surveillance.reader import Reader

    new = recalibrated(Reader(chosen_store(data)), load_screener(model).description)
    note = write_recalibrated(model, new, out)
    print(f"{note}\nTry it with --shadow {out}, and put it to work with --model {out}.")
    if read_provenance(out):
        typer.echo(provenance_notice(out), err=True)
