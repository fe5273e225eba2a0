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
from ..training.train import train, train_helpers

SHARED_FOLDS = range(5, 11)  # with fewer, an inner model would lack too many patients; with more, they are too many
MAPPED_ERRORS = 40  # far more than a report shows


class CalibratedModel(NamedTuple):
    module: ErfModule
    policy: Policy


def inner_folds(recipe: Recipe, folds: int = 0) -> int:
    """Enough to keep each inner model close to the final one. The evidence model's all start from one detector."""
    return folds - 1 if _shares(recipe, folds) else 5 if recipe.patches else 10


def _shares(recipe: Recipe, folds: int) -> bool:
    return recipe.patches and folds in SHARED_FOLDS


class InnerFolds:
    """For a training side, answers by models that had not trained on those patients.

    Where the cohort's own folds are the inner ones too, the model that leaves out two of them serves both their
    training sides, and the folds' own models serve the final one. That halves the training.
    """

    def __init__(self, cohort: CachedCohort, config: Config, folds: np.ndarray | None = None) -> None:
        self.cohort, self.config = cohort, config
        self.folds = folds if folds is not None and _shares(cohort.recipe, len(np.unique(folds))) else None
        self._answers: dict[frozenset[int], dict[int, Answer]] = {}  # by the folds left out, and by row

    def take(self, answers: list[Answer]) -> None:
        """Each scan's answer from its own fold's model."""
        for row, fold in enumerate([] if self.folds is None else self.folds.tolist()):
            self._answers.setdefault(frozenset([fold]), {})[row] = answers[row]

    def answers(self, rows: np.ndarray) -> dict[int, Answer]:
        cohort, config = self.cohort, self.config
        if (folds := self.folds) is None:
            inner = assign_folds(cohort.labels[rows], cohort.patients[rows], inner_folds(cohort.recipe), config.seed)
            found = self._trained([(rows[inner != fold], rows[inner == fold]) for fold in np.unique(inner)])
            return {row: answer for own in found for row, answer in own.items()}
        held_out = frozenset(folds.tolist()) - set(folds[rows].tolist())
        missing = [key for fold in np.unique(folds[rows]).tolist() if (key := held_out | {fold}) not in self._answers]
        sides = [(np.flatnonzero(~out), np.flatnonzero(out)) for out in (np.isin(folds, list(key)) for key in missing)]
        self._answers |= zip(missing, self._trained(sides), strict=True)
        return {row: self._answers[held_out | {int(folds[row])}].pop(row) for row in rows.tolist()}

    def _trained(self, sides: list[tuple[np.ndarray, np.ndarray]]) -> list[dict[int, Answer]]:
        """For each pair of rows, the answers on the second by a model of the first."""
        models = train_helpers([Split(self.cohort, rows) for rows, _ in sides], self.config)
        return [
            dict(zip(rows.tolist(), answers_for(model, self.cohort, rows), strict=True))
            for model, (_, rows) in zip(models, sides, strict=True)
        ]


def answers_for(classifier: Classifier, cohort: CachedCohort, rows: np.ndarray, mapped: int = 0) -> list[Answer]:
    """Only the `mapped` scans of each class with the worst answers keep their maps."""
    answers = [answer_for(classifier, cohort.inputs(row)) for row in rows]
    labels, kept = cohort.labels[rows], set[int]()
    chances = softmax(np.array([answer.logits for answer in answers]))[np.arange(len(rows)), labels]
    for label in np.unique(labels):
        kept.update(sorted(np.flatnonzero(labels == label).tolist(), key=chances.__getitem__)[:mapped])
    return [answer if place in kept else answer._replace(maps=None) for place, answer in enumerate(answers)]


def train_and_calibrate(
    cohort: CachedCohort,
    config: Config,
    rows: np.ndarray,
    files: TrainingFiles | None = None,
    inner: InnerFolds | None = None,
) -> CalibratedModel:
    """The policy comes from the validation patients or, where there are none, from inner folds."""
    split = training_split(cohort, rows, config)
    module = train(split, config, files)
    if split.validation is not None:
        unseen = dict(
            zip(split.validation.tolist(), answers_for(module.classifier, cohort, split.validation), strict=True)
        )
    else:
        unseen = (inner or InnerFolds(cohort, config)).answers(rows)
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
