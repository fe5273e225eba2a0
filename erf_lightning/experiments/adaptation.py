"""`erf cv --ckpt`: the old model as it was, the adapted one and a fresh one, on the same scans and folds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..devices import resolve_device
from ..evaluation.metrics import REVIEW, Outcomes, figures
from ..evaluation.paired import paired
from ..evaluation.reliability import brier
from ..options.training import Config
from ..screening.answer import answer_for
from .assessment import Assessment, conclude
from .fitting import assess_folds


def compare_with_parent(adapted: Assessment, config: Config, work: Path, logs: Path) -> dict[str, Any]:
    fresh, _ = assess_folds(adapted.cohort, replace(config, warm_start=False), adapted.folds, work, logs, "fresh")
    models = {"old": _as_it_was(adapted, config), "adapted": adapted.outcomes, "fresh": fresh.outcomes}
    ones = np.ones(len(adapted.folds))
    return {name: figures(outcomes) | {"brier": brier(outcomes)(ones)} for name, outcomes in models.items()} | {
        f"over_{name}": paired(models[name], adapted.outcomes) for name in ("old", "fresh")
    }


def _as_it_was(adapted: Assessment, config: Config) -> Outcomes:
    """With its own thresholds. Its classes may be others, so only healthy against diseased counts."""
    parent, cohort = config.parent, adapted.cohort
    assert parent
    classifier = parent.classifier.to("cpu" if parent.classifier.small else resolve_device(config.device))
    rows = range(len(cohort.entries))
    results = [conclude(cohort, parent.policy, row, answer_for(classifier, cohort.inputs(row))) for row in rows]
    probabilities = np.array([list(result.probabilities.values()) for result in results])
    decisions = np.array([{"cleared": 0, "flagged": 1}.get(result.kind, REVIEW) for result in results])
    return Outcomes(cohort.labels.clip(max=1), cohort.patients, adapted.folds, probabilities, decisions, {})
