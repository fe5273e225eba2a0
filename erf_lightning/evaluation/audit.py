"""How well is the label predicted with no view of the disease?"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .metrics import auroc
from .resampling import assign_folds, interval

SHORTCUT_AUROC = 0.6  # a probe whose whole interval lies above this has found a shortcut
MOST_CATEGORIES = 30
FOLDS = 5


def probe(values: Sequence[Any], labels: np.ndarray, patients: np.ndarray) -> dict[str, Any] | None:
    """Cross-validate a forest and a linear model on one fact about each scan: text, or a list of numbers.

    With several classes the result is for the one that shows most. None where the fact never varies.
    """
    if isinstance(values[0], str):
        features = np.array(values)[:, None] == [name for name, _ in Counter(values).most_common(MOST_CATEGORIES)]
    else:
        features = np.array(values, np.float32)
    if (features == features[0]).all():
        return None
    # In a small cohort, one deal of the folds moves the AUROC by several points.
    deals = [assign_folds(labels, patients, FOLDS, seed) for seed in range(3 if len(labels) < 2000 else 1)]
    guesses, leaf = (
        np.zeros((len(labels), labels.max() + 1)),
        int(np.clip(len(labels) // 40, 1, 5) + len(labels) // 1000),
    )
    for test in (folds == fold for folds in deals for fold in np.unique(folds)):
        if len(seen := np.unique(labels[~test])) < 2:
            continue
        # Balanced, or the folds' small differences in prevalence would read as a signal.
        for model in (
            ExtraTreesClassifier(30, min_samples_leaf=leaf, class_weight="balanced", random_state=0),
            make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000)),
        ):
            guesses[np.ix_(test, seen)] += model.fit(features[~test], labels[~test]).predict_proba(features[test])
    ones = np.ones(len(labels))
    worst = max(
        (auroc(labels == label, guesses[:, label]) for label in np.unique(labels)), key=lambda measure: measure(ones)
    )
    bounds = interval(worst, patients)
    return {"auroc": worst(ones), "interval": bounds, "shortcut": bool(bounds and bounds[0] > SHORTCUT_AUROC)}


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
