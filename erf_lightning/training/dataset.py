"""A cohort's scans as torch datasets. Loader workers may be spawned, so all of this must pickle."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from ..loading.cached import CachedCohort


class Batch(NamedTuple):
    inputs: Tensor  # uint8 images (scans, slices, size, size), or a frozen backbone's features (scans, slices, ...)
    depths: Tensor  # (scans, slices), from 0 at the head to 1 at the feet
    mask: Tensor  # false where a short scan was padded
    labels: Tensor


class FusedBatch(NamedTuple):
    fused: Tensor  # (scans, width)
    labels: Tensor


class ScanDataset(Dataset[tuple[Tensor, Tensor, int]]):
    """Each item is a scan's inputs, their depths, and its class."""

    def __init__(self, cohort: CachedCohort, rows: np.ndarray) -> None:
        self.cohort, self.rows = cohort, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, int]:
        inputs = self.cohort.inputs(row := int(self.rows[index]))
        return torch.from_numpy(inputs.array), torch.tensor(inputs.depths), int(self.cohort.labels[row])

    @staticmethod
    def collate(scans: list[tuple[Tensor, Tensor, int]]) -> Batch:
        inputs, depths, labels = map(list, zip(*scans, strict=True))
        padded = pad_sequence(depths, batch_first=True, padding_value=-1)
        return Batch(pad_sequence(inputs, batch_first=True), padded, padded >= 0, torch.tensor(labels))


class FusedDataset(Dataset[FusedBatch]):
    """For heads that learn alone, each scan is fused once. A batch is then one look-up."""

    def __init__(self, fused: Tensor, labels: np.ndarray) -> None:
        self.fused, self.labels = fused, torch.from_numpy(labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int | list[int]) -> FusedBatch:
        return FusedBatch(self.fused[index], self.labels[index])

    __getitems__ = __getitem__

    @staticmethod
    def collate(batch: FusedBatch) -> FusedBatch:
        return batch
