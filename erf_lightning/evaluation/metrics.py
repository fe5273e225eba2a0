"""The figures that are reported. Each is a function of the scans' weights, so that it can be resampled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .resampling import Statistic, interval, patient_shares
from .shares import Share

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


def auroc(positive: np.ndarray, scores: np.ndarray) -> Statistic:
    """The chance that a positive outranks a negative, ties counting half."""
    _, ranks = np.unique(scores, return_inverse=True)

    def statistic(weights: np.ndarray) -> float:
        above, below = np.bincount(ranks, weights * positive), np.bincount(ranks, weights * ~positive)
        pairs = above.sum() * below.sum()
        return float(above @ (below.cumsum() - below / 2) / pairs) if pairs else np.nan

    return statistic


def auroc_within(positive: np.ndarray, scores: np.ndarray, strata: np.ndarray) -> Statistic:
    """As `auroc`, over the pairs that share a stratum."""
    parts = [(rows, auroc(positive[rows], scores[rows])) for rows in (strata == each for each in np.unique(strata))]

    def statistic(weights: np.ndarray) -> float:
        pairs = np.array([weights[rows] @ positive[rows] * (weights[rows] @ ~positive[rows]) for rows, _ in parts])
        values = np.nan_to_num([measure(weights[rows]) for rows, measure in parts])
        return float(pairs @ values / pairs.sum()) if pairs.any() else np.nan

    return statistic


def most_uncertain(scores: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(len(scores)), np.argsort(-scores, kind="stable")[:MOST_UNCERTAIN])


def recall_mis(wrong: np.ndarray, scores: np.ndarray) -> float:
    """The share of the errors that lie among the most uncertain scans."""
    return Share(most_uncertain(scores))(wrong)


def recall_mis_by_chance(outcomes: Outcomes) -> float | None:
    """What a score drawn at random would get: the share of a fold that is looked at."""
    sizes = [int((outcomes.folds == fold).sum()) for fold in np.unique(outcomes.folds[outcomes.wrong])]
    return mean_of([min(1, MOST_UNCERTAIN / size) for size in sizes])


def shares(outcomes: Outcomes) -> dict[str, Share]:
    labels, decisions, right = outcomes.labels, outcomes.decisions, ~outcomes.wrong
    sick, well = (patient_shares(rows, outcomes.patients) for rows in (labels > 0, labels == 0))
    return {
        "accuracy": Share(right),
        "recall": Share(right, (labels > 0) / np.bincount(labels)[labels]),  # each disease weighs the same
        "miss_rate": Share(decisions == 0, sick),
        "cleared_rate": Share(decisions == 0, well),
        "false_flag_rate": Share(decisions > 0, well),
        "review_rate": Share(decisions == REVIEW),
        "read_rate": Share(decisions != 0),
    } | diagnostic_shares(labels > 0, outcomes.probabilities.argmax(1) > 0)


def diagnostic_shares(diseased: np.ndarray, called: np.ndarray) -> dict[str, Share]:
    """Of a test that calls these scans diseased."""
    return {
        "sensitivity": Share(called, diseased),
        "specificity": Share(~called, ~diseased),
        "ppv": Share(diseased, called),
        "npv": Share(~diseased, ~called),
    }


def number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else float(value)


def figures(outcomes: Outcomes, intervals: bool = True) -> dict[str, Any]:
    rates, order = shares(outcomes), auroc(outcomes.labels > 0, outcomes.disease)
    ones, patients = np.ones(len(outcomes.labels)), outcomes.patients
    values: dict[str, Any] = {name: number(rate(ones)) for name, rate in rates.items()}
    values |= {"auroc": number(order(ones)), "scans": len(ones), "patients": len(np.unique(patients))}
    if intervals:
        values["counts"] = patient_counts(outcomes)
        values["intervals"] = {name: rate.interval(patients) for name, rate in rates.items()}
        values["intervals"]["auroc"] = auroc_interval(outcomes.labels > 0, outcomes.disease, patients)
    return values


def patient_counts(outcomes: Outcomes) -> dict[str, int]:
    """Here a patient counts in full if any one of their scans does."""
    sick, decisions = outcomes.labels > 0, outcomes.decisions
    rows = {
        "diseased": sick,
        "missed": sick & (decisions == 0),
        "healthy": ~sick,
        "flagged_healthy": ~sick & (decisions > 0),
    }
    return {f"{name}_patients": len(np.unique(outcomes.patients[chosen])) for name, chosen in rows.items()}


def recalls(outcomes: Outcomes) -> list[dict[str, Any]]:
    """For each class, how many of its scans have it as their most probable."""
    found = []
    for label in range(outcomes.probabilities.shape[1]):
        own = outcomes.labels == label
        rate = Share(~outcomes.wrong, own)
        counts = {"right": int((own & ~outcomes.wrong).sum()), "scans": int(own.sum())}
        found.append(counts | {"recall": number(rate(np.ones(len(own)))), "interval": rate.interval(outcomes.patients)})
    return found


def aurocs(outcomes: Outcomes) -> list[dict[str, Any]]:
    """For each class, against all the others."""
    pairs = [(outcomes.labels == label, scores) for label, scores in enumerate(outcomes.probabilities.T)]
    return [ranking(own, scores, outcomes.patients) for own, scores in pairs]


def ranking(positive: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> dict[str, Any]:
    value = number(auroc(positive, scores)(np.ones(len(scores))))
    return {"auroc": value, "interval": auroc_interval(positive, scores, patients)}


def auroc_interval(positive: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> list[float] | None:
    return widened(interval(auroc(positive, scores), patients), positive, patients)


def widened(bounds: list[float] | None, positive: np.ndarray, patients: np.ndarray) -> list[float] | None:
    """Resampling cannot doubt an AUROC of 0 or 1. There the exact binomial bound takes its place."""
    fewest = min(len(np.unique(patients[rows])) for rows in (positive, ~positive))
    if bounds == [0, 0]:
        return [0, 1 - 0.025 ** (1 / fewest)]
    return [0.025 ** (1 / fewest), 1] if bounds == [1, 1] else bounds


def summarise(outcomes: Outcomes) -> dict[str, Any]:
    """Pooled figures with their intervals, the same by fold, and how well each uncertainty finds errors."""
    folds = [outcomes.where(outcomes.folds == fold) for fold in np.unique(outcomes.folds)]
    finders = {name: auroc(outcomes.wrong, scores) for name, scores in outcomes.scores.items()}
    caught = {name: [number(recall_mis(fold.wrong, fold.scores[name])) for fold in folds] for name in finders}
    return figures(outcomes) | {
        "recall_mis": mean_of(caught["default"]),
        "recall_mis_chance": recall_mis_by_chance(outcomes),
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
