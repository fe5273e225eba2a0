"""The verdict with which a report opens: usable or not, for what, and why."""

from typing import Any, Literal

from ..errors import some
from ..screening.checkpoint import Checkpoint
from ..screening.panel import Panel
from ..screening.policy import Policy
from ..wording import decimal, listing, percent
from .assessment import Assessment
from .verdicts import FAILS, Objections, chance_of, fold_warnings, missed, objections_of_test, shortcut_warnings

Kind = Literal["cv", "held out", "outside"]  # a cross-validation, or on whom the model was tested
WORTH_CLEARING = 0.1  # of the healthy patients
PHANTOMS = "These are phantoms, and say nothing about patients."
ADAPT = "Adapt it to these patients: run erf cv with the same options, and a new --out."


def conclusion(assessment: Assessment, checkpoint: Checkpoint, kind: Kind) -> dict[str, Any]:
    """Whether the model is usable, that in words, and the warnings, failures first."""
    metrics, policy = assessment.metrics, checkpoint.policy
    failures, cautions = ([], fold_warnings(metrics, policy)) if kind == "cv" else _objections(assessment, policy)
    warnings, usable = failures + checkpoint.warnings + cautions, not failures and not policy.fault
    home = checkpoint.training.figures if checkpoint.training and kind == "outside" else {}
    words = _usable(metrics, kind, len(warnings), home) if usable else _not_usable(metrics, kind, failures)
    if home:
        cleared = "" if home["idle_folds"] else f", and it cleared {percent(home['cleared_rate'])} of healthy patients"
        words["why"] += f" Cross-validated where it was trained, its AUROC was {decimal(home['auroc'])}{cleared}."
    if assessment.cohort.phantoms:
        words["use"] += f" {PHANTOMS}"
    return {"usable": usable, "verdict": words, "warnings": warnings}


def joint_conclusion(findings: dict[str, dict[str, Any]], panel: Panel, cleared: float) -> dict[str, Any]:
    """As `conclusion`, from each finding's metrics and the share of scans that were cleared of them all."""
    failed = [name for name, metrics in findings.items() if not metrics["usable"]]
    untested = [name for name in panel.findings if name not in findings]
    good = [name for name in findings if name not in failed]
    warnings = panel.own_warnings + [f"No scan is labelled for {name}, so it is untested." for name in untested]
    warnings += [f"For {name}: {text}" for name, metrics in findings.items() for text in metrics["warnings"]]
    if usable := not failed and not untested:
        headline = f"Usable for {listing(good)}{', with the warnings below' if warnings else ''}."
        use = f"{percent(cleared)} of these scans were cleared, of every finding."
    else:
        headline = f"Not shown to be usable for clearing scans, because of {listing(failed + untested)}."
        use = "Every scan must still be read." + (f" By itself, it is usable for {listing(good)}." if good else "")
    advice = [
        f"For {name}: {m['verdict']['headline']}" for name, m in findings.items() if m["verdict"]["next"] == ADAPT
    ]
    words = {"headline": headline, "use": use, "why": " ".join(advice), "next": ADAPT if advice else ""}
    if PHANTOMS in next(iter(findings.values()))["verdict"]["use"]:
        words["use"] += f" {PHANTOMS}"
    return {"usable": usable, "verdict": words, "warnings": warnings}


def _objections(assessment: Assessment, policy: Policy) -> Objections:
    metrics, cohort = assessment.metrics, assessment.cohort
    metrics["counts"]["unlike_scans"] = assessment.unlike(policy)
    failures, cautions = objections_of_test(metrics, policy)
    if cohort.on_stand_ins:
        failures.append(
            "The test cannot show that the model is usable: the scans' files are gone, and the stored 8-bit "
            "slices that stood in score otherwise. Put the files back."
        )
    if len(diseases := [label for label, name in cohort.merged.items() if name != cohort.classes[0]]) > 1:
        cautions.append(
            f"The labels {some(diseases)} all count as {cohort.classes[1]}. If they are other diseases, this tests "
            "what the model never learnt. If one is healthy, add it to --negative."
        )
    return Objections(failures, cautions + shortcut_warnings(metrics["audit"], "test"))


def _usable(metrics: dict[str, Any], kind: Kind, warnings: int, home: dict[str, Any]) -> dict[str, str]:
    """`home` holds the model's cross-validated figures, if they are of another hospital."""
    caveat = f", with the warning{'s' if warnings > 1 else ''} below" if warnings else ""
    cleared, bounds = metrics["cleared_rate"], metrics["intervals"]
    fell = any(bounds[name][1] < home["intervals"][name][0] for name in ("auroc", "cleared_rate") if home)
    if kind != "outside":
        headline = f"Usable on scans like {'these' if kind == 'cv' else 'its training ones'}{caveat}."
        advice = "Before another hospital relies on it, run erf test on that one's scans."
    elif fell or cleared < WORTH_CLEARING:
        headline, advice = "The model carries over only in part: it keeps its promise here, but helps less.", ADAPT
    else:
        headline, advice = f"Usable here: the model carries over to these scans{caveat}.", ""
    use, why = "It can put the likeliest disease first in a worklist", _beats_guessing(metrics)
    if metrics.get("idle_folds", 0) > len(metrics["folds"]) / 2:
        use += ". How safely it clears scans is untested, as most folds could clear nobody. Label more patients."
        return {"headline": headline, "use": use, "why": f"{why}.", "next": advice}
    use += ", and clear" if cleared >= WORTH_CLEARING else ", but spares little reading: it clears"
    use += f" {percent(cleared)} of healthy patients."
    return {"headline": headline, "use": use, "why": f"{why}, and {missed(metrics)}.", "next": advice}


def _not_usable(metrics: dict[str, Any], kind: Kind, failures: list[str]) -> dict[str, str]:
    """The warnings that follow say why."""
    failed, advice = any(text.startswith(FAILS) for text in failures), ""
    if failed:
        headline = "Not usable here: the model does not carry over to these scans."
        advice = ADAPT if kind == "outside" else ""
    else:
        headline = "Not shown to be usable." if failures else "Not usable for clearing scans."
    if chance_of(metrics) == "better":
        use = "Every scan must still be read. It can put the likeliest disease first in a worklist."
        why = f"{_beats_guessing(metrics)}, but the first warning below stands."
    else:
        use = "Rely on it neither to clear scans nor to order them."
        why = "These scans do not show that it beats guessing."
        if kind != "cv" and (metrics["intervals"]["auroc"] or [1, 1])[1] < 0.5:
            advice = "It ranks the healthy above the diseased: check the labels, and --negative."
    return {"headline": headline, "use": use, "why": why, "next": advice}


def _beats_guessing(metrics: dict[str, Any]) -> str:
    return f"It beats guessing (AUROC {decimal(metrics['auroc'])})"
