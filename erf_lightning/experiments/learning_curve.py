"""Would more labels help? Each fold is scored again by models that saw a part of its training side."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.calibration import softmax
from ..evaluation.metrics import auroc_within, difference, number, widened
from ..evaluation.resampling import assign_folds, interval
from ..loading.cached import CachedCohort
from ..models.classifier import Classifier
from ..options.training import Config
from ..training.callbacks import TrainingFiles
from ..training.datamodule import Split, training_split
from ..training.train import train, train_helpers
from .assessment import Assessment
from .calibrated import answers_for
from .resuming import each_fold, in_scan_order

PARTS = {"eighth": 1, "quarter": 2, "half": 4}  # in eighths; each holds the one before
LEAST_PATIENTS = 3  # diseased and healthy alike
SMALL_GAIN = 0.02  # of AUROC


def learning_curve(assessment: Assessment, config: Config, work: Path) -> dict[str, Any] | None:
    """AUROC within the folds, since these models are not calibrated to each other. None if the cohort is too small."""
    cohort, outcomes, folds = assessment.cohort, assessment.outcomes, assessment.folds
    sides = {
        part: [_training_rows(cohort, folds != fold, eighths, config.seed) for fold in range(config.folds)]
        for part, eighths in PARTS.items()
    }
    sides = {part: own for part, own in sides.items() if min(_fewest(cohort, rows) for rows in own) >= LEAST_PATIENTS}
    sizes, scores = [_mean_patients(cohort, own) for own in sides.values()], []
    for part, own in sides.items():
        # Small models train together, when the first is asked for.
        helpers = cache(lambda own=own: list(train_helpers([Split(cohort, rows) for rows in own], config)))
        records = each_fold(config.folds, work, partial(_score, cohort, config, folds, own, helpers, work, part), part)
        scores.append(np.array(in_scan_order(folds, [record["disease"] for record in records])))
    if not scores:
        return None
    sizes.append(_mean_patients(cohort, [folds != fold for fold in range(config.folds)]))
    measures = [auroc_within(outcomes.labels > 0, each, folds) for each in [*scores, outcomes.disease]]
    ones, gain = np.ones(len(folds)), difference(measures[-1], measures[-2])
    bounds = interval(gain, outcomes.patients)
    spans = [widened(interval(each, outcomes.patients), outcomes.labels > 0, outcomes.patients) for each in measures]
    points = [
        {"patients": size, "auroc": number(measure(ones)), "interval": span}
        for size, measure, span in zip(sizes, measures, spans, strict=True)
    ]
    verdict = "unknown" if not bounds else "yes" if bounds[0] > 0 else "no" if bounds[1] < SMALL_GAIN else "unknown"
    return {"points": points, "gain": number(gain(ones)), "interval": bounds, "more_would_help": verdict}


def _training_rows(cohort: CachedCohort, side: np.ndarray, eighths: int, seed: int) -> np.ndarray:
    rows = np.flatnonzero(side)
    return rows[assign_folds(cohort.labels[rows], cohort.patients[rows], 8, seed) < eighths]


def _fewest(cohort: CachedCohort, rows: np.ndarray) -> int:
    diseased = cohort.labels[rows] > 0
    return min(len(np.unique(cohort.patients[rows[own]])) for own in (diseased, ~diseased))


def _mean_patients(cohort: CachedCohort, sides: list[np.ndarray]) -> int:
    return round(np.mean([len(np.unique(cohort.patients[rows])) for rows in sides]))


def _score(
    cohort: CachedCohort,
    config: Config,
    folds: np.ndarray,
    sides: list[np.ndarray],
    helpers: Callable[[], list[Classifier]],
    work: Path,
    part: str,
    fold: int,
) -> dict[str, Any]:
    if config.frozen:
        classifier = helpers()[fold]
    else:  # only a backbone that trains has an epoch to choose, and hours to lose
        files = TrainingFiles.named(f"fold-{fold + 1}-{part}", work, work / "logs")
        classifier = train(training_split(cohort, sides[fold], config), config, files).classifier
    answers = answers_for(classifier, cohort, np.flatnonzero(folds == fold))
    return {"disease": softmax(np.array([answer.logits for answer in answers]))[:, 1:].sum(1).tolist()}
