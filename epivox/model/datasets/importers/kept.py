"""This module imports the recordings that a site kept with consent, labelled by its laboratory."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePath

from epivox.errors import InputError
from epivox.messages import Screening, referral_code, write_symptoms
from epivox.model.datasets.importers.files import DownloadedFile
from epivox.model.datasets.importers.writing import Plan, PlannedRow
from epivox.store import Store
from epivox.surveillance.lab import laboratory_result

_LABELS = {"positive": "positive", "negative": "healthy"}


def plan(store: Store, paths: Iterable[Path], model: str) -> Plan:
    """List the kept recordings that have a laboratory result for the model.

    A person is known only by a referral code, so one who came twice counts as two.
    """
    rows = []
    tested: dict[str, Path] = {}
    for path in sorted(paths):
        screening = Screening.unpack(path.read_bytes())
        code, truth = referral_code(screening.key), laboratory_result(store, model, screening.key)
        if truth and tested.setdefault(code, path) == path:
            day = screening.recorded_at.date()
            answers = screening.answers
            columns = {
                "channel": screening.channel,
                "site": screening.device,
                "date": day,
                "language": screening.language,
                "age_band": answers.age_band,
                "sex": answers.sex,
                "symptoms": None if answers.symptoms is None else write_symptoms(answers.symptoms),
            }
            for number, recording in enumerate(screening.recordings):
                rows.append(
                    PlannedRow(f"{code}-{number}", code, recording.task, _LABELS[truth], columns)
                )
    if not rows:
        raise InputError(f"no kept recording has a laboratory result for {model}")

    def files() -> Iterator[DownloadedFile]:
        for code, path in tested.items():
            for number, recording in enumerate(Screening.unpack(path.read_bytes()).recordings):
                yield DownloadedFile(PurePath(f"{code}-{number}"), partial(bytes, recording.audio))

    return Plan(rows, files(), str)
