from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from epivox.cli.options import Symptoms, TaskName

Url = Annotated[str | None, typer.Option(help="The gateway. Default: this machine's.")]
Token = Annotated[str | None, typer.Option(help="A device's token, or EPIVOX_TOKEN.")]


def send(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="FILE_OR_FOLDER...")] = None,
    url: Url = None,
    token: Token = None,
    task: TaskName = "speech",
    recorded_at: Annotated[
        str | None,
        typer.Option(
            help="Such as 2027-01-31T09:00+01:00, or now. "
            "Default: now for a named file; in a folder, when each file was last written."
        ),
    ] = None,
    region: Annotated[str | None, typer.Option(help="One below the device's own.")] = None,
    channel: Annotated[str | None, typer.Option(help="Default: the device's own.")] = None,
    age: Annotated[int | None, typer.Option(help="In whole years. Only its band is kept.")] = None,
    sex: Annotated[str | None, typer.Option(help="female, male or other.")] = None,
    symptoms: Symptoms = None,
    language: Annotated[
        str | None, typer.Option(help="The one in which consent was given, such as en.")
    ] = None,
) -> None:
    """Submit recordings of people who consented, each file as one screening.

    A file that this device has sent before is skipped, so run it again to resume.

    --age, --sex and --symptoms describe one person, so they take one file. With --symptoms, the
    file may be left out.
    """
    from epivox.cli.settings import load_settings
    from epivox.client import Client
    from epivox.errors import InputError
    from epivox.progress import parallel, show
    from epivox.streams.batch import find_audio_files, send_file

    answers = {"age": age, "sex": sex, "symptoms": symptoms}
    if not paths and not symptoms:
        raise InputError("give a file or a folder to send, or a person's --symptoms")
    is_one_person = not paths or (len(paths) == 1 and not paths[0].is_dir())
    if not is_one_person and any(value is not None for value in answers.values()):
        raise InputError("--age, --sex and --symptoms describe one person: give one file")

    settings = load_settings(url=url, token=token)
    client = Client(settings.url, settings.device_token())
    if recorded_at == "now":
        recorded_at = datetime.now(UTC).isoformat()
    given = {"recorded_at": recorded_at, "region": region, "channel": channel, "language": language}
    fields: dict[str, Any] = {k: v for k, v in (given | answers).items() if v not in (None, "")}
    if not paths:
        receipt = client.submit(consent=True, **fields)
        print(f"accepted, referral code {receipt['referral_code']}, id {receipt['id']}")
        return

    files, others = find_audio_files(paths)
    if others:
        typer.echo(f"Files left out for having no audio extension: {others}", err=True)
    counts: Counter[str] = Counter()
    results = parallel(lambda one: send_file(client, one, task, fields), files, "Sending", jobs=4)
    for file, (status, detail) in zip(files, results, strict=True):
        counts[status] += 1
        show(f"{file.path}: {status}{':' if status == 'refused' else ','} {detail}")
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    if counts["refused"]:
        raise InputError(f"not every file was taken: {summary}")
    typer.echo(summary or "There is no audio file to send.", err=True)
