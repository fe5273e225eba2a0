"""How well is the label predicted with no view of the disease?"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .metrics import Outcomes, auroc, auroc_within, number, ranking, widened
from .resampling import assign_folds, interval

SHORTCUT_AUROC = 0.6  # a probe whose whole interval lies above this has found a shortcut
MOST_CATEGORIES = 30
FOLDS = 5
MOST_BANDS = 10  # of a probe's guesses; the scans in one count as alike


def probe(values: Sequence[Any], labels: np.ndarray, patients: np.ndarray) -> dict[str, Any] | None:
    """Cross-validate a forest and a linear model on one fact about each scan: text, or a list of numbers.

    With several classes the result is for the one that shows most. None where the fact never varies.
    """
    if (features := _features(values)) is None:
        return None
    # In a small cohort, one deal of the folds moves the AUROC by several points.
    deals = [assign_folds(labels, patients, FOLDS, seed) for seed in range(3 if len(labels) < 2000 else 1)]
    guesses = _guesses(features, labels, deals)
    ones = np.ones(len(labels))
    worst = max(
        (auroc(labels == label, guesses[:, label]) for label in np.unique(labels)), key=lambda measure: measure(ones)
    )
    bounds = interval(worst, patients)
    return {"auroc": worst(ones), "interval": bounds, "shortcut": bool(bounds and bounds[0] > SHORTCUT_AUROC)}


def against_model(values: Sequence[Any], outcomes: Outcomes) -> dict[str, Any]:
    """A shortcut on the model's own terms: any disease against healthy, on the model's folds if it has any.

    `model_within` is the model's AUROC over pairs of scans that are alike in the shortcut, where it cannot help.
    """
    diseased, patients, features = outcomes.labels > 0, outcomes.patients, _features(values)
    assert features is not None
    folds = outcomes.folds if np.ptp(outcomes.folds) else assign_folds(outcomes.labels, patients, FOLDS, 0)
    guesses = _guesses(features, diseased.astype(int), [folds])[:, 1]
    if isinstance(values[0], str):
        strata = features @ np.arange(1, features.shape[1] + 1)
    else:
        bands = int(np.clip(len(guesses) // 20, 2, MOST_BANDS))
        strata = np.searchsorted(np.quantile(guesses, np.arange(1, bands) / bands), guesses)
    within = auroc_within(diseased, outcomes.disease, strata)
    mixed = np.isin(strata, np.intersect1d(strata[diseased], strata[~diseased]))
    bounds = widened(interval(within, patients), diseased[mixed], patients[mixed])
    model = {"auroc": number(within(np.ones(len(strata)))), "interval": bounds}
    return {"alone": ranking(diseased, guesses, patients), "model_within": model}


def _features(values: Sequence[Any]) -> np.ndarray | None:
    if isinstance(values[0], str):
        features = np.array(values)[:, None] == [name for name, _ in Counter(values).most_common(MOST_CATEGORIES)]
    else:
        features = np.array(values, np.float32)
    return None if (features == features[0]).all() else features


def _guesses(features: np.ndarray, labels: np.ndarray, deals: list[np.ndarray]) -> np.ndarray:
    """(scans, classes): probabilities out of fold, summed over the deals and the two models."""
    guesses = np.zeros((len(labels), labels.max() + 1))
    leaf = int(np.clip(len(labels) // 40, 1, 5) + len(labels) // 1000)
    for test in (folds == fold for folds in deals for fold in np.unique(folds)):
        if len(seen := np.unique(labels[~test])) < 2:
            continue
        # Balanced, or the folds' small differences in prevalence would read as a signal.
        for model in (
            ExtraTreesClassifier(30, min_samples_leaf=leaf, class_weight="balanced", random_state=0),
            make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000)),
        ):
            guesses[np.ix_(test, seen)] += model.fit(features[~test], labels[~test]).predict_proba(features[test])
    return guesses


def audit(facts: dict[str, list[Any]], labels: np.ndarray, patients: np.ndarray) -> dict[str, Any]:
    probes = (
        {name: probe(values, labels, patients) for name, values in facts.items()}
        if len(set(labels)) > 1 and len(set(patients)) > 1
        else {}
    )
    return {
        "probes": {name: result for name, result in probes.items() if result},
        "constant": [name for name, result in probes.items() if not result],
        "shortcuts": [name for name, result in probes.items() if result and result["shortcut"]],
    }
