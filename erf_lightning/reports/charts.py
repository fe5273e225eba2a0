"""The report's charts, and the files of all its figures."""

import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ..disk import drafting
from ..evaluation.metrics import Outcomes

BLUE, ORANGE, GREY = "#1f5fa8", "#c25a00", "#9aa3ad"
BINS = 8
DPI = 300
TITLES = {  # by file name
    "roc": "ROC curve",
    "calibration": "Calibration",
    "risk-coverage": "Risk and coverage",
    "learning-curve": "Learning curve",
    "flow": "Flow of cases",
    "worst-errors": "Worst errors",
}
FILE_NAMES = rf"(\d+-.*)?({'|'.join(TITLES)})\.(svg|png)"


def charts(outcomes: Outcomes, metrics: dict[str, Any]) -> dict[str, Any]:
    """Figures, by file name."""
    diseased, found = outcomes.labels > 0, {}
    if diseased.any() and not diseased.all():
        found["roc"] = axes = _axes("1 - specificity", "Sensitivity", diagonal=True)
        axes.plot(*roc_curve(diseased, outcomes.disease)[:2], color=BLUE, label=f"AUROC {metrics['auroc']:.2f}")
        for point, marker in zip(metrics["operating_points"], "os", strict=False):
            axes.plot(1 - point["specificity"], point["sensitivity"], marker, color=ORANGE, label=point["name"])
        axes.legend(frameon=False, loc="lower right", fontsize=9)

    found["calibration"] = axes = _axes("Predicted probability of disease", "Share diseased", diagonal=True)
    bins = np.array_split(np.argsort(outcomes.disease), max(1, min(BINS, len(diseased) // 10)))
    axes.plot([outcomes.disease[b].mean() for b in bins], [diseased[b].mean() for b in bins], "o-", color=BLUE)

    found["risk-coverage"] = axes = _axes("Share of scans kept, surest first", "Errors among those kept")
    for name, colour in zip(dict.fromkeys([metrics["score"], "entropy", "huq"]), (BLUE, ORANGE, GREY), strict=False):
        wrong = outcomes.wrong[np.argsort(outcomes.scores[name], kind="stable")]
        kept = np.arange(1, len(wrong) + 1)
        axes.plot(kept / len(wrong), wrong.cumsum() / kept, color=colour, label=name)
    axes.legend(frameon=False)

    points = [point for point in (metrics.get("learning_curve") or {}).get("points", []) if point["interval"]]
    if points:
        found["learning-curve"] = axes = _axes("Patients trained on", "AUROC within folds")
        sizes = [point["patients"] for point in points]
        low, high = np.array([point["interval"] for point in points]).T
        axes.fill_between(sizes, low, high, color=BLUE, alpha=0.15)
        axes.plot(sizes, [point["auroc"] for point in points], "o-", color=BLUE)
        axes.set(xlim=(0, 1.05 * sizes[-1]), ylim=(min(0.5, axes.get_ylim()[0]), 1.01))
    return {name: axes.figure for name, axes in found.items()}


def write_figures(figures: dict[str, Figure], folder: Path, prefix: str = "") -> dict[str, bytes]:
    """Each as SVG and as PNG, in place of those of an earlier report. Returns the SVGs."""
    made = {(name, kind): _drawn(figure, kind) for name, figure in figures.items() for kind in ("svg", "png")}
    for name, kind in ((name, kind) for name in TITLES for kind in ("svg", "png")):
        if (name, kind) in made:
            with drafting(folder / f"{prefix}{name}.{kind}") as draft:
                draft.write_bytes(made[name, kind])
        else:
            (folder / f"{prefix}{name}.{kind}").unlink(missing_ok=True)
    return {name: made[name, "svg"] for name in figures}


def _axes(across: str, up: str, diagonal: bool = False) -> Axes:
    axes = Figure((3.6, 3.3)).add_axes((0.185, 0.15, 0.785, 0.82))  # a layout engine would double the time
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    if diagonal:
        axes.plot([0, 1], [0, 1], ":", color=GREY)
    return axes


def _drawn(figure: Figure, kind: str) -> bytes:
    """The same figure gives the same bytes. An SVG's text stays text, which any script's font can show."""
    options: dict[str, Any] = {"metadata": {"Date": None}} if kind == "svg" else {"pil_kwargs": {"compress_level": 1}}
    with rc_context({"svg.hashsalt": "erf", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a class's name in a script that the font lacks
        figure.savefig(buffer := BytesIO(), format=kind, dpi=DPI, **options)
    return buffer.getvalue()
