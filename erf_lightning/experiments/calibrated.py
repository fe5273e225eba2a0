"""From the patients of a training side to a model and its policy, with no look at any other patient."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from ..evaluation.resampling import assign_folds
from ..loading.cached import CachedCohort
from ..models.classifier import Classifier
from ..options.training import Config
from ..sampling.recipe import Recipe
from ..screening.answer import answer_for
from ..screening.policy import Answer, Policy
from ..training.callbacks import TrainingFiles
from ..training.datamodule import Split, training_split
from ..training.module import ErfModule
from ..training.train import train


class CalibratedModel(NamedTuple):
    module: ErfModule
    policy: Policy


def inner_folds(recipe: Recipe) -> int:
    """Enough to keep each inner model close to the final one. The evidence model's all start from one detector."""
    return 5 if recipe.patches else 10


def answers_for(classifier: Classifier, cohort: CachedCohort, rows: np.ndarray) -> list[Answer]:
    return [answer_for(classifier, cohort.inputs(row))._replace(maps=None) for row in rows]


def train_and_calibrate(
    cohort: CachedCohort, config: Config, rows: np.ndarray, files: TrainingFiles | None = None
) -> CalibratedModel:
    """The policy comes from the validation patients or, where there are none, from inner folds."""
    split = training_split(cohort, rows, config)
    module = train(split, config, files)
    if split.validation is not None:
        unseen = dict(zip(split.validation, answers_for(module.classifier, cohort, split.validation), strict=True))
    else:
        inner = assign_folds(cohort.labels[rows], cohort.patients[rows], inner_folds(cohort.recipe), config.seed)
        unseen = {}
        for fold in np.unique(inner):
            helper = train(Split(cohort, rows[inner != fold]), config).classifier
            unseen |= zip(rows[inner == fold], answers_for(helper, cohort, rows[inner == fold]), strict=True)
    known = sorted(unseen)
    policy = Policy.fit(
        [unseen[row] for row in known],
        cohort.labels[known],
        cohort.patients[known],
        cohort.classes,
        cohort.recipe.score,
        cohort.scope(rows),
        config.max_miss,
    )
    # Only a share of the cohort calibrates, so the user must add more patients than the rule itself lacks.
    lacking = ceil(policy.rule.lacking * len(cohort.entries) / len(known))
    rule = replace(policy.rule, lacking=lacking, stand_ins=cohort.on_stand_ins)
    return CalibratedModel(module, replace(policy, rule=rule))
