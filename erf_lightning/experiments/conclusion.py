"""The verdict with which a report opens: usable or not, for what, and why."""

from typing import Any, Literal

from ..screening.checkpoint import Checkpoint
from ..wording import decimal, percent
from .assessment import Assessment
from .verdicts import chance_of, fold_warnings, missed, objections_of_test, shortcut_warnings

Kind = Literal["cv", "held out", "outside"]  # a cross-validation, or on whom the model was tested
WORTH_CLEARING = 0.1  # of the healthy patients
ADAPT = "Adapt it with labelled patients from here: erf cv --ckpt MODEL --source SCANS --labels TABLE --out adapted."


def conclusion(assessment: Assessment, checkpoint: Checkpoint, kind: Kind) -> dict[str, Any]:
    """Whether the model is usable, that in words, and the warnings, failures first."""
    metrics, policy = assessment.metrics, checkpoint.policy
    if kind == "cv":
        failures, cautions = list[str](), fold_warnings(metrics, policy)
    else:
        metrics["counts"]["unlike_scans"] = assessment.unlike(policy)
        failures, cautions = objections_of_test(metrics, policy)
        if assessment.cohort.on_stand_ins:
            failures.append(
                "The test cannot show that the model is usable: the scans' files are gone, and the stored 8-bit "
                "slices that stood in score otherwise. Put the files back."
            )
        cautions += shortcut_warnings(metrics["audit"], "test")
    warnings, usable = failures + checkpoint.warnings + cautions, not failures and not policy.fault
    home = checkpoint.training.figures if checkpoint.training and kind == "outside" else {}
    words = _usable(metrics, kind, bool(warnings), home) if usable else _not_usable(metrics, kind, failures)
    if home:
        words["why"] += (
            f" Cross-validated where it was trained, its AUROC was {decimal(home['auroc'])}, and it cleared "
            f"{percent(home['cleared_rate'])} of healthy patients."
        )
    if assessment.cohort.phantoms:
        words["use"] += " These are phantoms, and say nothing about patients."
    return {"usable": usable, "verdict": words, "warnings": warnings}


def _usable(metrics: dict[str, Any], kind: Kind, warned: bool, home: dict[str, Any]) -> dict[str, str]:
    """`home` holds the model's cross-validated figures, if they are of another hospital."""
    bounds, caveat = metrics["intervals"], ", with the warning below" if warned else ""
    fell = any(bounds[name][1] < home["intervals"][name][0] for name in ("auroc", "cleared_rate") if home)
    if kind != "outside":
        headline = f"Usable on scans like {'these' if kind == 'cv' else 'its training ones'}{caveat}."
        advice = "Before another hospital relies on it, run erf test on that one's scans."
    elif fell or bounds["cleared_rate"][1] < WORTH_CLEARING:
        headline, advice = "The model carries over only in part: it keeps its promise here, but helps less.", ADAPT
    else:
        headline, advice = f"Usable here: the model carries over to these scans{caveat}.", ""
    use = "It can put the likeliest disease first in a worklist"
    if metrics["cleared_rate"] >= WORTH_CLEARING:
        use += f", and clear {percent(metrics['cleared_rate'])} of healthy patients."
    else:
        use += f", but spares little reading: it clears {percent(metrics['cleared_rate'])} of healthy patients."
    why = f"It beats guessing (AUROC {decimal(metrics['auroc'])}), and {missed(metrics)}."
    return {"headline": headline, "use": use, "why": why, "next": advice}


def _not_usable(metrics: dict[str, Any], kind: Kind, failures: list[str]) -> dict[str, str]:
    """The warnings that follow say why."""
    failed = any("does not carry over" in text for text in failures)
    if failed:
        headline = "Not usable here: the model does not carry over to these scans."
    else:
        headline = "Not shown to be usable." if failures else "Not usable for clearing scans."
    if chance_of(metrics) == "better":
        use = "Every scan must still be read. It can put the likeliest disease first in a worklist."
        why = f"It beats guessing (AUROC {decimal(metrics['auroc'])}), but the warning below stands."
    else:
        use = "Rely on it neither to clear scans nor to order them."
        why = "These scans do not show that it beats guessing."
    return {"headline": headline, "use": use, "why": why, "next": ADAPT if failed and kind == "outside" else ""}
