"""From the patients of a training side to a model and its policy, with no look at any other patient."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from ..evaluation.calibration import softmax
from ..evaluation.referral import patients_needed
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
from ..training.regimes import regime_of
from ..training.train import train

MAPPED_ERRORS = 40  # far more than a report shows


class CalibratedModel(NamedTuple):
    module: ErfModule
    policy: Policy


def inner_folds(recipe: Recipe) -> int:
    """Enough to keep each inner model close to the final one. The evidence model's all start from one detector."""
    return 5 if recipe.patches else 10


def answers_for(classifier: Classifier, cohort: CachedCohort, rows: np.ndarray, mapped: int = 0) -> list[Answer]:
    """Only the `mapped` scans of each class with the worst answers keep their maps."""
    answers = [answer_for(classifier, cohort.inputs(row)) for row in rows]
    labels, kept = cohort.labels[rows], set[int]()
    chances = softmax(np.array([answer.logits for answer in answers]))[np.arange(len(rows)), labels]
    for label in np.unique(labels):
        kept.update(sorted(np.flatnonzero(labels == label).tolist(), key=chances.__getitem__)[:mapped])
    return [answer if place in kept else answer._replace(maps=None) for place, answer in enumerate(answers)]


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
    lacking = policy.rule.lacking and _lacking(cohort, config, held_out=len(rows) < len(cohort.entries))
    rule = replace(policy.rule, lacking=lacking, stand_ins=cohort.on_stand_ins)
    return CalibratedModel(module, replace(policy, rule=rule))


def _lacking(cohort: CachedCohort, config: Config, held_out: bool) -> int:
    """Only a share of the cohort calibrates, so the user must add more diseased patients than the rule itself lacks."""
    needed = patients_needed(config.max_miss) * regime_of(config).patients_per_calibrator
    needed = ceil(needed * config.folds / (config.folds - 1)) if held_out else needed
    return max(1, needed - len(np.unique(cohort.patients[cohort.labels > 0])))
