"""All that training does otherwise for a frozen backbone than for a trained one."""

from typing import Any

import numpy as np
import torch
from lightning import Callback
from torch import nn

from ..evaluation.resampling import assign_folds
from ..loading.cached import CachedCohort
from ..models.classifier import Classifier
from ..models.detector import Detector
from ..models.precision import mixed_precision
from ..options.training import Config
from .callbacks import BestEpoch, SaveForResuming, TrainingFiles

VALIDATION_PARTS = 5
MOST_ADAPTED = 256  # scans, from whose patches the features' scale is taken


class Frozen:
    """Its features come from the store. Training takes seconds, so it uses every patient and is never resumed."""

    logged: tuple[str, ...] = ("train_loss",)
    patients_per_calibrator = 1  # one in so many of the training patients sets the thresholds
    takes_hours = False  # whether a progress bar and loader workers are worth having

    def split(self, cohort: CachedCohort, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows to train on, and those to validate on."""
        return rows, None

    def inputs(self, cohort: CachedCohort) -> dict[str, Any]:
        """The fields of an Architecture that say what it takes."""
        return {"backbone": None, "features": cohort.inputs(0).array.shape[-1]}

    def prepare(self, classifier: Classifier, cohort: CachedCohort, rows: np.ndarray, start: Detector | None) -> None:
        """`start` is another model's detector, to keep in place of the built-in one."""
        labels = torch.from_numpy(cohort.labels[rows])
        rows = rows[:: 1 + len(rows) // MOST_ADAPTED] if cohort.recipe.patches else rows
        scans = [torch.from_numpy(cohort.inputs(row).array) for row in rows]
        if start is None and cohort.recipe.patches and cohort.recipe.fits_detector:
            start = Detector.built_in()
        classifier.adapt(scans, labels, start)

    def callbacks(self, files: TrainingFiles) -> list[Callback]:
        return []

    def precision(self, accelerator: object) -> str:
        return "32-true"


class Trained:
    """It learns from the images. Training takes hours, so it resumes, and some patients choose its epoch."""

    logged: tuple[str, ...] = ("train_loss", "val_loss", "val_accuracy")
    patients_per_calibrator = VALIDATION_PARTS
    takes_hours = True

    def split(self, cohort: CachedCohort, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray | None]:
        parts = assign_folds(cohort.labels[rows], cohort.patients[rows], VALIDATION_PARTS, seed)
        return rows[parts != 0], rows[parts == 0]

    def inputs(self, cohort: CachedCohort) -> dict[str, Any]:
        return {"backbone": cohort.recipe.backbone, "blueprint": cohort.recipe.blueprint, "features": 0}

    def prepare(self, classifier: Classifier, cohort: CachedCohort, rows: np.ndarray, start: Detector | None) -> None:
        """Channels last is the quicker layout."""
        for layer in classifier.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d):
                layout = torch.channels_last if isinstance(layer, nn.Conv2d) else torch.channels_last_3d
                layer.to(memory_format=layout)  # type: ignore[call-overload]

    def callbacks(self, files: TrainingFiles) -> list[Callback]:
        return [BestEpoch(files.best), SaveForResuming(files.last)]

    def precision(self, accelerator: object) -> str:
        return mixed_precision(accelerator)


def regime_of(config: Config) -> Frozen | Trained:
    return Frozen() if config.frozen else Trained()
