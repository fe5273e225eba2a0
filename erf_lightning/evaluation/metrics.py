"""The figures that are reported. Each is a function of the scans' weights, so that it can be resampled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .resampling import Statistic, interval, patient_shares

REVIEW = -1
MOST_UNCERTAIN = 15  # the paper's Recall_mis looks at this many scans of a fold


@dataclass(frozen=True)
class Outcomes:
    """A row for each scan that was scored."""

    labels: np.ndarray
    patients: np.ndarray
    folds: np.ndarray
    probabilities: np.ndarray  # (scans, classes)
    decisions: np.ndarray  # a class, or REVIEW
    scores: dict[str, np.ndarray]  # uncertainties by name; `default` is the one that refers scans

    @property
    def wrong(self) -> np.ndarray:
        return self.probabilities.argmax(1) != self.labels

    @property
    def disease(self) -> np.ndarray:
        return self.probabilities[:, 1:].sum(1)

    def where(self, rows: np.ndarray) -> "Outcomes":
        columns = (self.labels, self.patients, self.folds, self.probabilities, self.decisions)
        return Outcomes(*(column[rows] for column in columns), {k: v[rows] for k, v in self.scores.items()})  # type: ignore[call-arg, arg-type]


def share(hits: np.ndarray, among: np.ndarray | float = 1.0) -> Statistic:
    def statistic(weights: np.ndarray) -> float:
        total = (weights * among).sum()
        return float((weights * among * hits).sum() / total) if total else np.nan

    return statistic


def auroc(positive: np.ndarray, scores: np.ndarray) -> Statistic:
    """The chance that a positive outranks a negative, ties counting half."""
    _, ranks = np.unique(scores, return_inverse=True)

    def statistic(weights: np.ndarray) -> float:
        above, below = np.bincount(ranks, weights * positive), np.bincount(ranks, weights * ~positive)
        pairs = above.sum() * below.sum()
        return float(above @ (below.cumsum() - below / 2) / pairs) if pairs else np.nan

    return statistic


def recall_mis(wrong: np.ndarray, scores: np.ndarray) -> float:
    """The share of the errors that lie among the most uncertain scans."""
    return share(np.isin(np.arange(len(wrong)), np.argsort(-scores, kind="stable")[:MOST_UNCERTAIN]))(wrong)


def statistics(outcomes: Outcomes) -> dict[str, Statistic]:
    labels, right, cleared = outcomes.labels, ~outcomes.wrong, outcomes.decisions == 0
    recalls = [share(right, labels == label) for label in np.unique(labels[labels > 0])]
    return {
        "accuracy": share(right),
        "recall": lambda weights: float(np.mean([recall(weights) for recall in recalls] or np.nan)),
        "auroc": auroc(labels > 0, outcomes.disease),
        "miss_rate": share(cleared, patient_shares(labels > 0, outcomes.patients)),
        "cleared_rate": share(cleared, patient_shares(labels == 0, outcomes.patients)),
        "review_rate": share(outcomes.decisions == REVIEW),
    }


def number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else float(value)


def figures(outcomes: Outcomes, intervals: bool = True) -> dict[str, Any]:
    measures, ones = statistics(outcomes), np.ones(len(outcomes.labels))
    values: dict[str, Any] = {name: number(measure(ones)) for name, measure in measures.items()}
    values |= {"scans": len(ones), "patients": len(np.unique(outcomes.patients))}
    if intervals:
        sick, well = (len(np.unique(outcomes.patients[rows])) for rows in (outcomes.labels > 0, outcomes.labels == 0))
        counts = {"recall": sick, "miss_rate": sick, "cleared_rate": well, "auroc": min(sick, well)}
        values["intervals"] = {
            name: _widened(interval(measure, outcomes.patients), counts.get(name, values["patients"]))
            for name, measure in measures.items()
        }
    return values


def _widened(bounds: list[float] | None, patients: int) -> list[float] | None:
    """Resampling cannot doubt a share of none or of all. There the exact binomial bound takes its place."""
    if bounds == [0, 0]:
        return [0, 1 - 0.025 ** (1 / patients)]
    return [0.025 ** (1 / patients), 1] if bounds == [1, 1] else bounds


def summarise(outcomes: Outcomes) -> dict[str, Any]:
    """Pooled figures with their intervals, the same by fold, and how well each uncertainty finds errors."""
    folds = [outcomes.where(outcomes.folds == fold) for fold in np.unique(outcomes.folds)]
    finders = {name: auroc(outcomes.wrong, scores) for name, scores in outcomes.scores.items()}
    caught = {name: [number(recall_mis(fold.wrong, fold.scores[name])) for fold in folds] for name in finders}
    return figures(outcomes) | {
        "recall_mis": mean_of(caught["default"]),
        "recall_mis_by_score": {name: mean_of(values) for name, values in caught.items()},
        "error_auroc": {name: number(finder(np.ones(len(outcomes.labels)))) for name, finder in finders.items()},
        "error_auroc_over_entropy": {
            name: interval(difference(finder, finders["entropy"]), outcomes.patients)
            for name, finder in finders.items()
        },
        "folds": [figures(fold) | {"recall_mis": value} for fold, value in zip(folds, caught["default"], strict=True)],
    }


def difference(first: Statistic, second: Statistic) -> Statistic:
    """Both see the same draw of patients, which makes the interval a paired one."""
    return lambda weights: first(weights) - second(weights)


def mean_of(values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None
