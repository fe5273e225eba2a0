"""Batches of a cohort's scans, from its stores alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler

from ..devices import resolve_device
from ..errors import ErfError
from ..loading.cached import CachedCohort
from ..loading.folds import folds_of
from ..loading.guards import guarded
from ..loading.load import load_for_training
from ..loading.overlap import new_to_parent
from ..options.model import ModelOptions
from ..options.training import Config
from .dataset import FusedDataset, ScanDataset
from .regimes import regime_of

GPU_WORKERS = 4


@dataclass(frozen=True)
class Split:
    """Rows of a cohort. No patient is in two of them."""

    cohort: CachedCohort
    train: np.ndarray
    validation: np.ndarray | None = None
    test: np.ndarray | None = None


class ScanDataModule(LightningDataModule):
    """Takes the options of `erf fit` as keywords, brings the cache up to date, and splits the patients as it does.

    The first fold is for testing and predicting. Of the rest, a trained backbone validates on a fifth.
    """

    def __init__(self, config: Config | None = None, split: Split | None = None, **options: Any) -> None:
        super().__init__()
        if config and options:
            raise TypeError("give a Config or its options, not both")
        options["model"] = ModelOptions(**options.get("model", {}))
        self.config = config or Config(**options).resolved()
        if not split:
            if self.config.findings:
                raise ErfError(f"a module learns one finding. Name it, as label_column={self.config.findings[0]!r}.")
            with guarded([self.config]):
                cohort, self.config = new_to_parent(load_for_training(self.config), self.config)
            split = _first_fold(cohort, self.config)
        self.split = split
        self.train_set: ScanDataset | FusedDataset = ScanDataset(self.split.cohort, self.split.train)

    @property
    def classes(self) -> list[str]:
        """The healthy one first."""
        return self.split.cohort.classes

    def train_dataloader(self) -> DataLoader[Any]:
        world, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        # Its order depends on the seed and the epoch alone, so a resumed run sees the same batches.
        return self._loader(self.train_set, DistributedSampler(self.train_set, world, rank, seed=self.config.seed))

    def val_dataloader(self) -> Any:
        """Every process validates on all scans: sharing them out would count some twice."""
        return self._in_order(self.split.validation)

    def test_dataloader(self) -> Any:
        return self._in_order(self.split.test)

    def predict_dataloader(self) -> Any:
        return self._in_order(self.split.test)

    def _in_order(self, rows: np.ndarray | None) -> Any:
        return [] if rows is None else self._loader(ScanDataset(self.split.cohort, rows), None)

    def _loader(self, dataset: ScanDataset | FusedDataset, order: Any) -> DataLoader[Any]:
        feeds_gpu = resolve_device(self.config.device) != "cpu" and regime_of(self.config).takes_hours
        workers = self.config.loader_workers
        if workers is None:
            workers = GPU_WORKERS if feeds_gpu else 0
        return DataLoader(
            dataset,
            batch_size=self.config.model.batch_size,
            sampler=order,
            collate_fn=dataset.collate,  # type: ignore[arg-type]
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=feeds_gpu and torch.cuda.is_available(),
            generator=torch.Generator(),  # or starting the workers would draw from dropout's numbers
        )


def training_split(cohort: CachedCohort, rows: np.ndarray, config: Config, test: np.ndarray | None = None) -> Split:
    return Split(cohort, *regime_of(config).split(cohort, rows, config.seed), test)


def _first_fold(cohort: CachedCohort, config: Config) -> Split:
    folds = folds_of(cohort, config)
    return training_split(cohort, np.flatnonzero(folds != 0), config, np.flatnonzero(folds == 0))
