"""From the patients of a training side to a model and its policy, with no look at any other patient."""

from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..evaluation.resampling import assign_folds
from ..models.classifier import Classifier
from ..screening.policy import Policy, Reading
from ..screening.reading import take_reading
from .config import Config
from .study import Study
from .train import train

# Ten keep each inner model close to the final one. A trained backbone gets only one split, of a fifth.
INNER_FOLDS, VALIDATION_PARTS = 10, 5


class Developed(NamedTuple):
    classifier: Classifier
    policy: Policy
    curve: list[dict[str, float]]


def read_all(classifier: Classifier, study: Study, rows: np.ndarray) -> list[Reading]:
    return [take_reading(classifier, study.inputs(row)) for row in rows]


def train_side(
    study: Study, config: Config, rows: np.ndarray, last: Path
) -> tuple[Classifier, list[dict[str, float]], np.ndarray]:
    """A classifier, its curve, and each row's inner fold. A trained backbone's epoch is chosen on the first."""
    inner = assign_folds(
        study.labels[rows], study.patients[rows], INNER_FOLDS if study.recipe.frozen else VALIDATION_PARTS, config.seed
    )
    if study.recipe.frozen:
        return *train(study, config, rows, None, last), inner
    return *train(study, config, rows[inner != 0], rows[inner == 0], last), inner


def develop(study: Study, config: Config, rows: np.ndarray, last: Path) -> Developed:
    classifier, curve, inner = train_side(study, config, rows, last)
    if not study.recipe.frozen:
        unseen = dict(zip(rows[inner == 0], read_all(classifier, study, rows[inner == 0]), strict=True))
    else:
        unseen = {}
        for fold in np.unique(inner):
            helper, _ = train(study, config, rows[inner != fold], None, last)
            unseen |= zip(rows[inner == fold], read_all(helper, study, rows[inner == fold]), strict=True)
    known = sorted(unseen)
    policy = Policy.fit(
        [unseen[row] for row in known],
        study.labels[known],
        study.patients[known],
        study.classes,
        study.recipe.score,
        study.scope(rows),
        config.max_miss,
    )
    # Only a share of the cohort calibrates, so the user must add more patients than the rule itself lacks.
    lacking = ceil(policy.rule.lacking * len(study.entries) / len(known))
    return Developed(classifier, replace(policy, rule=replace(policy.rule, lacking=lacking)), curve)
