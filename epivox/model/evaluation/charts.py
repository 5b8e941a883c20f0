"""This module draws the report's pictures, each as the address of an embedded SVG image."""

import base64
import io
from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from epivox.model.evaluation.metrics import CalibrationBin, CutOff
from epivox.model.evaluation.pairs import Profile

STYLE = mpl.RcParams(
    {
        "font.size": 9,
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
        "svg.fonttype": "none",
        "svg.hashsalt": "epivox",  # the same report gives the same bytes
        "text.parse_math": False,  # labels are users' text
        "legend.edgecolor": "none",
        "legend.fontsize": 8,
        "axes.prop_cycle": "cycler(color=['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00'])",
    }
)


def roc_chart(curves: Mapping[str, Sequence[CutOff]], title: str) -> str:
    figure, axes = _square(title, "1 - specificity", "Sensitivity")
    for name, curve in curves.items():
        if curve:
            points = [(1 - cut.specificity, cut.sensitivity) for cut in curve]
            axes.plot(*zip(*points, (0, 0), strict=True), label=name)
    axes.legend(loc="lower right")
    return _embed(figure)


def calibration_chart(bins: Sequence[CalibrationBin]) -> str:
    figure, axes = _square("Calibration", "Mean score", "Share who are positive")
    for one in bins:
        share = one.positive_share
        axes.vlines(one.mean_score, share.low, share.high)
        axes.annotate(
            str(one.count),
            (one.mean_score, share.value),
            (-6, 0),
            textcoords="offset points",
            ha="right",
        )
    axes.plot([one.mean_score for one in bins], [one.positive_share.value for one in bins], "o")
    return _embed(figure)


def radar_chart(profile: Profile) -> str:
    figure = Figure((6.1, 6.4))
    axes = figure.add_axes((0.26, 0.25, 0.48, 0.46), polar=True)
    angles = np.linspace(0, 2 * np.pi, len(profile.features), endpoint=False)
    for label, values in profile.differences.items():
        axes.plot([*angles, 2 * np.pi], [*values, values[0]], label=label)
    reach = max(0.5, 1.1 * float(np.abs(list(profile.differences.values())).max()))
    axes.set_ylim(-1.3 * reach, reach)
    axes.set_xticks(angles, [])
    axes.yaxis.set_major_locator(mpl.ticker.MaxNLocator(4))
    axes.tick_params(labelsize=7, grid_alpha=0.5)
    for angle, name in zip(angles, profile.features, strict=True):
        left = np.cos(angle) < -0.01
        axes.text(
            angle,
            1.1 * reach,
            name if len(name) < 26 else f"{name[:13]}…{name[-11:]}",
            rotation=np.degrees(angle) + 180 * left,
            rotation_mode="anchor",
            ha="right" if left else "left",
            va="center",
            fontsize=7,
        )
    figure.suptitle(f"{profile.pair[1]} against {profile.pair[0]}, {profile.task}")
    figure.legend(loc="lower left")
    return _embed(figure)


def _square(title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((4.4, 4.2))
    axes = figure.add_axes((0.14, 0.12, 0.82, 0.8))
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(title=title, xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure, axes


def _embed(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
