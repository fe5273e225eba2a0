"""Batches of a study's scans, from its stores alone."""

from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, DistributedSampler

from .study import Study


class ScanDataModule(LightningDataModule):
    """A batch is (inputs, depths, mask, labels), or (fused, labels) where `fused` has the training scans' vectors."""

    def __init__(
        self,
        study: Study,
        train: np.ndarray,
        validation: np.ndarray | None,
        batch_size: int,
        workers: int = 0,
        seed: int = 0,
        fused: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.study, self.train, self.validation, self.fused = study, train, validation, fused
        self.batch_size, self.workers, self.seed = batch_size, workers, seed

    def train_dataloader(self) -> DataLoader[Any]:
        places = range(len(self.train))
        world, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        # Its order depends on the seed and the epoch alone, so a resumed run sees the same batches.
        order: Any = DistributedSampler(places, world, rank, seed=self.seed)  # type: ignore[arg-type]
        if self.fused is not None:
            return DataLoader(places, self.batch_size, sampler=order, collate_fn=self._fused_batch)  # type: ignore[arg-type]
        return self._loader(self.train, order)

    def val_dataloader(self) -> Any:
        """Every process validates on all scans: sharing them out would count some twice."""
        return [] if self.validation is None else self._loader(self.validation, None)

    def _loader(self, rows: np.ndarray, order: Any) -> DataLoader[Any]:
        return DataLoader(
            rows.tolist(),
            self.batch_size,
            sampler=order,
            collate_fn=self._batch,
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            pin_memory=torch.cuda.is_available(),
            generator=torch.Generator(),  # or starting the workers would draw from dropout's numbers
        )

    def _batch(self, rows: list[int]) -> tuple[Tensor, ...]:
        scans = [self.study.inputs(row) for row in rows]
        inputs = pad_sequence([torch.from_numpy(array) for array, _ in scans], batch_first=True)
        depths = pad_sequence([torch.tensor(plain["depths"]) for _, plain in scans], batch_first=True, padding_value=-1)
        return inputs, depths, depths >= 0, torch.from_numpy(self.study.labels[rows])

    def _fused_batch(self, places: list[int]) -> tuple[Tensor, ...]:
        assert self.fused is not None
        return self.fused[places], torch.from_numpy(self.study.labels[self.train[places]])
