"""The report's charts, as SVG."""

from io import BytesIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ..evaluation.metrics import Outcomes

BLUE, ORANGE, GREY = "#1f5fa8", "#c25a00", "#9aa3ad"
BINS = 8


def charts(outcomes: Outcomes, score: str) -> dict[str, bytes]:
    """By title."""
    diseased, figures = outcomes.labels > 0, {}
    if diseased.any() and not diseased.all():
        figures["ROC curve"] = axes = _axes("Healthy scans flagged", "Diseased scans flagged", diagonal=True)
        axes.plot(*roc_curve(diseased, outcomes.disease)[:2], color=BLUE)

    figures["Calibration"] = axes = _axes("Predicted probability of disease", "Share diseased", diagonal=True)
    bins = np.array_split(np.argsort(outcomes.disease), max(1, min(BINS, len(diseased) // 10)))
    axes.plot([outcomes.disease[b].mean() for b in bins], [diseased[b].mean() for b in bins], "o-", color=BLUE)

    figures["Risk and coverage"] = axes = _axes("Share of scans kept, surest first", "Errors among those kept")
    for name, colour in zip(dict.fromkeys([score, "entropy", "huq"]), (BLUE, ORANGE, GREY), strict=False):
        wrong = outcomes.wrong[np.argsort(outcomes.scores[name], kind="stable")]
        kept = np.arange(1, len(wrong) + 1)
        axes.plot(kept / len(wrong), wrong.cumsum() / kept, color=colour, label=name)
    axes.legend(frameon=False)
    return {title: _svg(axes) for title, axes in figures.items()}


def _axes(across: str, up: str, diagonal: bool = False) -> Axes:
    axes = Figure((3.6, 3.3), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    if diagonal:
        axes.plot([0, 1], [0, 1], ":", color=GREY)
    return axes


def _svg(axes: Axes) -> bytes:
    assert isinstance(axes.figure, Figure)
    with rc_context({"svg.hashsalt": "erf"}):  # the same chart, the same bytes
        axes.figure.savefig(buffer := BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()
