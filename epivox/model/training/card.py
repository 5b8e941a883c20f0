"""This module writes the text of a model card."""

from epivox.messages import ModelDescription, Validation


def write_card(model: ModelDescription, method: str, notes: str) -> str:
    first_flagged = model.bin_edges.index(model.threshold) + 1
    rows = "\n".join(_row(model, table, first_flagged) for table in model.validation)
    return (
        f"""# {model.name}

Version `{model.version}`. Detects {model.detects}. {model.caveat}

## Validation

{method} A score of {model.threshold:.3f} or more is flagged.

| Task | Channel | Least speech | AUC | Positives flagged | Negatives flagged | Unusable |
|---|---|---|---|---|---|---|
{rows}

{notes}""".rstrip()
        + "\n"
    )


def _row(model: ModelDescription, table: Validation, first_flagged: int) -> str:
    shares = (
        f"{sum(bins[first_flagged:])} of {sum(bins)}" for bins in (table.positives, table.negatives)
    )
    seconds = "none" if table.task == "symptoms" else f"{model.min_seconds[table.task]:g} s"
    cells = table.task, table.channel, seconds, table.auc or "none", *shares, table.unusable
    return f"| {' | '.join(map(str, cells))} |"
