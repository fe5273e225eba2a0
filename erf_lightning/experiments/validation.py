"""All of `erf cv` for one label: the folds and the final model, then the rounds that the report sets beside them."""

import numpy as np

from ..loading.cached import CachedCohort
from ..options.training import Config
from ..runs import RunFolder
from ..screening.checkpoint import Checkpoint
from .adaptation import compare_with_parent
from .assessment import Assessment
from .fitting import Unlabelled, cross_validate
from .learning_curve import learning_curve


def validate(
    cohort: CachedCohort, config: Config, folds: np.ndarray, folder: RunFolder, unlabelled: Unlabelled | None = None
) -> tuple[Assessment, Checkpoint]:
    assessment, checkpoint = cross_validate(cohort, config, folds, folder, unlabelled)
    if config.ckpt and config.warm_start:
        assessment.metrics["adaptation"] = compare_with_parent(assessment, config, folder.work, folder.logs)
    if config.frozen if config.learning_curve is None else config.learning_curve:
        assessment.metrics["learning_curve"] = learning_curve(assessment, config, folder.work)
    return assessment, checkpoint
