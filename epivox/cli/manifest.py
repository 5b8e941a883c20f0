"""This module has the commands that write a manifest, and the options of those that read one."""

from pathlib import Path
from typing import Annotated

import typer

from epivox.cli.options import Data, needs_extra

Manifests = Annotated[list[Path], typer.Argument(metavar="MANIFEST...")]
Negative = Annotated[str, typer.Option(help="The label of people without the condition.")]
Positive = Annotated[
    list[str] | None,
    typer.Option(help="A label to flag. Repeatable. Default: all others but recovered."),
]
CohortChoices = Annotated[
    list[str] | None,
    typer.Option(
        "--cohort",
        metavar="[NAME=]LABEL[+LABEL][@FROM..TO]",
        help="Use only these labels and dates, under this name. Repeatable."
        " Example: omicron=positive@2021-12-20..2022-08-01",
    ),
]

app = typer.Typer(
    help="Write the manifest of a public data set, or of kept audio.", no_args_is_help=True
)

Download = Annotated[Path, typer.Argument(exists=True, help="The download, unpacked or not.")]
ManifestFolder = Annotated[
    Path, typer.Option(help="Where manifest.csv and its audio go.", metavar="DIR")
]


@app.command()
def coswara(
    source: Annotated[Path, typer.Argument(exists=True, help="A clone of Coswara-Data.")],
    out: ManifestFolder,
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="recovered, other_illness or exposed. Repeatable."),
    ] = None,
) -> None:
    """Coswara: counting, a vowel and coughs of healthy and COVID-19 positive people."""
    with needs_extra("train"):
        from epivox.model.datasets.importers import coswara, writing
    print(writing.write_manifest(coswara.plan(source, also or []), out))


@app.command()
def covid19_cough(source: Download, out: ManifestFolder) -> None:
    """covid19-cough/dataset: coughs of healthy and COVID-19 positive people."""
    with needs_extra("train"):
        from epivox.model.datasets.importers import coughs, writing
    print(writing.write_manifest(coughs.plan(source), out))


@app.command()
def svd(source: Download, out: ManifestFolder) -> None:
    """The Saarbruecken Voice Database: a sentence and a vowel, healthy or with a disorder."""
    with needs_extra("train"):
        from epivox.model.datasets.importers import svd, writing
    print(writing.write_manifest(svd.plan(source), out))


@app.command()
def pvqd(
    source: Download,
    out: ManifestFolder,
    timing: Annotated[
        Path | None, typer.Option(exists=True, help="python-pvqd's timing.csv, to cut by task.")
    ] = None,
) -> None:
    """The Perceptual Voice Qualities Database: voices graded for hoarseness."""
    with needs_extra("train"):
        from epivox.model.datasets.importers import pvqd, writing
    print(writing.write_manifest(pvqd.plan(source, timing), out))


@app.command()
def kept(
    out: ManifestFolder,
    model: Annotated[
        str, typer.Option(help="The one named in epivox lab import.", metavar="NAME")
    ] = "hoarseness",
    data: Data = None,
) -> None:
    """The recordings that people let you keep, labelled by their laboratory results."""
    with needs_extra("train"):
        from epivox.cli.adapters import archive, chosen_settings, chosen_store
        from epivox.model.datasets.importers import kept, writing

    store = chosen_store(data)
    plan = kept.plan(store, archive(chosen_settings(data)).files(store), model)
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    print(writing.write_manifest(plan, out))
