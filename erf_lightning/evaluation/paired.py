"""Two sets of results on the same scans, and what the second gains on the first."""

from typing import Any

import numpy as np

from .metrics import Outcomes, auroc, difference, number, shares
from .reliability import brier
from .resampling import Statistic, interval

# They ask only whether a scan is diseased, so the two may have different classes.
MEASURES = {
    "auroc": "AUROC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "miss_rate": "Diseased patients cleared",
    "cleared_rate": "Healthy patients cleared",
    "read_rate": "Scans to read",
    "brier": "Brier score",
}
LOWER_IS_BETTER = {"miss_rate", "read_rate", "brier"}


def paired(first: Outcomes, second: Outcomes) -> dict[str, dict[str, Any]]:
    """For each of MEASURES: both values, the second less the first, and its interval by patient."""
    before, after, ones = _statistics(first), _statistics(second), np.ones(len(first.labels))
    found = {}
    for name in MEASURES:
        gap = difference(after[name], before[name])
        bounds = interval(gap, first.patients)
        found[name] = {
            "values": [number(before[name](ones)), number(after[name](ones))],
            "difference": number(gap(ones)),
            "interval": bounds,
            "verdict": _verdict(bounds, name in LOWER_IS_BETTER),
        }
    return found


def _statistics(outcomes: Outcomes) -> dict[str, Statistic]:
    return {**shares(outcomes), "auroc": auroc(outcomes.labels > 0, outcomes.disease), "brier": brier(outcomes)}


def _verdict(bounds: list[float] | None, lower_is_better: bool) -> str:
    if bounds is None or bounds[0] <= 0 <= bounds[1]:
        return "not clearly different"
    return "better" if (bounds[0] > 0) != lower_is_better else "worse"
