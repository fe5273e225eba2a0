"""A report's main figures, on the terminal."""

from pathlib import Path
from typing import Any

from ..experiments.verdicts import missed
from ..wording import decimal

FIGURES = {
    "accuracy": "Accuracy",
    "recall": "Recall",
    "auroc": "AUROC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "miss_rate": "Diseased cleared",
    "cleared_rate": "Healthy cleared",
    "false_flag_rate": "Healthy flagged",
    "review_rate": "To review",
    "read_rate": "Flagged or review",
}


def show(metrics: dict[str, Any], out: Path) -> None:
    print(" ".join(filter(None, metrics["verdict"].values())))
    for warning in metrics["warnings"]:
        print(f"WARNING: {warning}")
    for name, own in metrics.get("findings", {"": metrics}).items():
        _show_figures(own, f"{name}: " if name else "")
    if decided := metrics.get("decisions"):
        print(
            "All findings together: {flagged} scans flagged, {review} for review, {cleared} cleared.".format(**decided)
        )
    print(f"Report: {out / 'report.html'}")


def _show_figures(metrics: dict[str, Any], subject: str) -> None:
    def line(title: str, value: float | None, bounds: list[float] | None, remark: str = "") -> None:
        span = f"({decimal(bounds[0])} to {decimal(bounds[1])})" if bounds else ""
        print(f"  {title:18} {'  '.join(filter(None, [decimal(value), span, remark]))}")

    print(f"{subject}{metrics['scans']} scans of {metrics['patients']} patients, with 95% intervals by patient:")
    for name, title in FIGURES.items():
        line(title, metrics[name], metrics["intervals"][name], missed(metrics) if name == "miss_rate" else "")
        if name == "recall":
            for label, row in metrics["recall_by_class"].items():
                line(f"  {label}", row["recall"], row["interval"], f"{row['right']} of {row['scans']} scans")
    others = {"entropy": metrics["recall_mis_by_score"]["entropy"], "chance": metrics["recall_mis_chance"]}
    beside = "".join(f"; by {name} {decimal(value)}" for name, value in others.items() if name != metrics["score"])
    line("Recall_mis", metrics["recall_mis"], None, f"(by {metrics['score']}{beside})")
    for name in ("old", "fresh") if "adaptation" in metrics else ():
        other = metrics["adaptation"][name]
        line(f"AUROC, {name} model", other["auroc"], other["intervals"]["auroc"])
    if assumed := metrics["counts"]["assumed_scans"]:
        print(f"Nothing identifies the patient of {assumed} scans, so ERF assumed one scan each.")
