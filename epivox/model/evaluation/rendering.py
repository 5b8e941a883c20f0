"""This module renders a report as a page that needs no other file, and as a few lines of text."""

from collections import defaultdict
from pathlib import Path

import jinja2
import matplotlib as mpl

from epivox.model.evaluation import charts
from epivox.model.evaluation.false_flags import EVERYONE, percent
from epivox.model.evaluation.metrics import CutOff
from epivox.model.evaluation.report import Report


def render_page(report: Report) -> str:
    curves = {"as recorded": report.overall.roc}
    curves |= {"matched on age and sex": report.matched.roc} if report.matched else {}
    curves |= {f"simulated {name}": one.roc for name, one in report.simulated.items()}
    by_pair: defaultdict[str, dict[str, list[CutOff]]] = defaultdict(dict)
    for pair in report.classes.pairs if report.classes else ():
        if pair.roc:
            by_pair[f"{pair.positive} against {pair.negative}"][pair.task] = pair.roc
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    with mpl.rc_context(charts.STYLE):
        return environment.get_template("report.html.jinja").render(
            report=report, charts=charts, curves=curves, by_pair=by_pair, percent=percent
        )


def render_summary(report: Report) -> str:
    overall, added = report.overall, report.added_value
    rows = {
        "AUC": overall.auc,
        **{f"  matched on {name}": area for name, area in report.matched_auc.items()},
        **{
            f"  simulated {name}": f"{one.auc}, {one.not_judged} not judged"
            for name, one in report.simulated.items()
            if one.auc
        },
        **{f"  no voice: {name}": area for name, area in report.baselines.items()},
        "The answers alone": added and f"{added.answers}, on {added.people} people",
        "  with the voice": added and added.answers_and_voice,
        "  what the voice adds": added and added.gain,
        "Sensitivity": overall.sensitivity,
        "Specificity": overall.specificity,
        f"Flags that are right at {100 * report.prevalence:g} % prevalence": (
            overall.positive_predictive_value
        ),
        "Right class": report.classes.accuracy if report.classes else None,
    }
    for trait, groups in report.negatives_flagged.items() if not overall.positives else ():
        for name, one in groups.items():
            title = "Flagged" if trait == EVERYONE else f"  {trait} {name}"
            rows[title] = f"{percent(one.flagged)} of {one.people} people"
    width = max(map(len, rows))
    return "\n".join(
        [
            f"{report.model} {report.model_version} on {overall.people} people: {overall.positives}"
            f" positive and {overall.negatives} negative {report.unit},"
            f" {overall.not_judged} not judged",
            *(f"{name:{width}}  {value}" for name, value in rows.items() if value),
            *(f"Skipped {n} rows: it takes no {task}." for task, n in report.skipped.items()),
            *report.warnings,
        ]
    )
