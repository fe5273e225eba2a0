"""From the patients of a training side to a model and its policy, with no look at any other patient."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from ..evaluation.resampling import assign_folds
from ..loading.cached import Study
from ..models.classifier import Classifier
from ..options.training import Config
from ..screening.policy import Policy, Reading
from ..screening.reading import take_reading
from ..training.datamodule import Split, training_split
from ..training.module import ErfModule
from ..training.train import train
from ..training.trainer import Files

INNER_FOLDS = 10  # so many keep each inner model close to the final one


class Developed(NamedTuple):
    module: ErfModule
    policy: Policy


def read_all(classifier: Classifier, study: Study, rows: np.ndarray) -> list[Reading]:
    return [take_reading(classifier, study.inputs(row)) for row in rows]


def develop(study: Study, config: Config, rows: np.ndarray, files: Files | None = None) -> Developed:
    """The policy comes from the validation patients or, where there are none, from inner folds."""
    split = training_split(study, rows, config.seed)
    module = train(split, config, files)
    if split.validation is not None:
        unseen = dict(zip(split.validation, read_all(module.classifier, study, split.validation), strict=True))
    else:
        unseen, inner = {}, assign_folds(study.labels[rows], study.patients[rows], INNER_FOLDS, config.seed)
        for fold in np.unique(inner):
            helper = train(Split(study, rows[inner != fold]), config).classifier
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
    return Developed(module, replace(policy, rule=replace(policy.rule, lacking=lacking)))
