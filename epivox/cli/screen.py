import json
from typing import Annotated

import typer

from epivox.cli.options import Device, Models, Symptoms, TaskName, needs_extra


def screen(
    files: Annotated[list[str], typer.Argument(metavar="FILE...")],
    task: TaskName = "speech",
    models: Models = None,
    symptoms: Symptoms = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Default: one per core.")] = None,
    device: Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line per file.")] = False,
) -> None:
    """Score files offline. Nothing is stored. Exits with 1 if a file could not be read."""
    with needs_extra("server"):
        from epivox.cli.settings import load_settings
        from epivox.messages import Answers, read_symptoms
        from epivox.model.file_screening import screen_files
        from epivox.progress import show

    settings = load_settings(models=models, device=device, jobs=jobs)
    all_read, caveats = True, {}
    answers = Answers(symptoms=read_symptoms(symptoms or ""))
    results = screen_files(files, task, settings.models, settings.device, settings.jobs, answers)
    for path, screened in zip(files, results, strict=True):
        all_read &= screened.readable
        for verdict, caveat in screened.answers:
            caveats[verdict.model, verdict.model_version] = f"{verdict.model}: {caveat}"
            detail = verdict.reason or f"{verdict.model} score {verdict.score:.2f}"
            details = ", ".join(filter(None, (verdict.label, detail, verdict.caution)))
            text = f"{path}: {verdict.outcome} ({details})"
            show(json.dumps({"path": path, **verdict.model_dump()}) if as_json else text)
    if not as_json:
        typer.echo("\n".join(caveats.values()), err=True)
    raise typer.Exit(not all_read)
