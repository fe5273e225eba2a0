"""Sensitivity, specificity and predictive values, for each way of calling a scan diseased."""

from typing import Any

import numpy as np

from .metrics import Outcomes, diagnostic_shares, number

TARGETS = (0.9, 0.95)


def operating_points(outcomes: Outcomes, prevalence: float | None = None) -> list[dict[str, Any]]:
    """First the two that the model fixed beforehand. Those with a `threshold` are read off these scans' ROC curve."""
    diseased, scores = outcomes.labels > 0, outcomes.disease
    thresholds = _thresholds(diseased, scores)
    calls = {"not cleared": outcomes.decisions != 0, "most probable class": outcomes.probabilities.argmax(1) > 0}
    calls |= {name: scores >= threshold for name, threshold in thresholds.items()}
    return [
        {"name": name, "threshold": thresholds.get(name)} | _measured(diseased, called, outcomes.patients, prevalence)
        for name, called in calls.items()
    ]


def _thresholds(diseased: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Halfway between two scores, so that a table's rounding moves no scan across."""
    if diseased.all() or not diseased.any():
        return {}
    values = np.unique(scores)
    cuts = np.r_[0, (values[:-1] + values[1:]) / 2, (values[-1] + 1) / 2 + 1e-9]
    missed, specificity = (np.searchsorted(np.sort(scores[rows]), cuts) / rows.sum() for rows in (diseased, ~diseased))
    sensitivity, found = 1 - missed, {"Youden's index": cuts[np.argmax(specificity - missed)]}
    for name, own, other in (("sensitivity", sensitivity, specificity), ("specificity", specificity, sensitivity)):
        for target in TARGETS:  # the best in the other measure, and of those the best in its own
            found[f"{name} {target:.0%}"] = cuts[np.lexsort((own, other, own >= target - 1e-12))[-1]]
    return {name: float(cut) for name, cut in found.items()}


def _measured(
    diseased: np.ndarray, called: np.ndarray, patients: np.ndarray, prevalence: float | None
) -> dict[str, Any]:
    shares, ones = diagnostic_shares(diseased, called), np.ones(len(called))
    values: dict[str, Any] = {name: number(share(ones)) for name, share in shares.items()}
    bounds: dict[str, Any] = {name: share.interval(patients) for name, share in shares.items()}
    cells = {"tp": diseased & called, "fn": diseased & ~called, "fp": ~diseased & called, "tn": ~diseased & ~called}
    values |= {name: int(rows.sum()) for name, rows in cells.items()} | {"intervals": bounds, "at_prevalence": None}
    if prevalence and bounds["sensitivity"] and bounds["specificity"]:
        # Both rise with sensitivity and with specificity, so the ends of those two intervals bound them.
        low, high = (predictive(bounds["sensitivity"][end], bounds["specificity"][end], prevalence) for end in (0, 1))
        spans = {name: [low[name] or 0, high[name] or 1] for name in low}
        values["at_prevalence"] = predictive(values["sensitivity"], values["specificity"], prevalence)
        values["at_prevalence"] |= {"intervals": spans}
    return values


def predictive(sensitivity: float, specificity: float, prevalence: float) -> dict[str, float | None]:
    """By Bayes' rule."""
    found, missed = sensitivity * prevalence, (1 - sensitivity) * prevalence
    spared, alarmed = specificity * (1 - prevalence), (1 - specificity) * (1 - prevalence)
    return {
        "ppv": found / (found + alarmed) if found + alarmed else None,
        "npv": spared / (spared + missed) if spared + missed else None,
    }
