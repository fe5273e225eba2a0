"""How unlike the training scans a scan is."""

import torch
from torch import Tensor, nn

COMPONENTS = 16


class Novelty(nn.Module):
    """The distance from a fused vector to the plane of the training vectors' main components.

    It keeps a mean and a basis, and so no scan's own features.
    """

    mean: Tensor
    basis: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("basis", torch.zeros(COMPONENTS, width))

    def fit(self, fused: Tensor) -> None:
        fused = fused.cpu().double()  # Apple's GPUs have no float64
        count = min(COMPONENTS, len(fused) // 4, fused.shape[1] // 4)
        self.mean.copy_(fused.mean(0))
        self.basis.zero_()[:count] = torch.linalg.svd(fused - fused.mean(0), full_matrices=False).Vh[:count]

    def forward(self, fused: Tensor) -> Tensor:
        centred = fused - self.mean
        return (centred - centred @ self.basis.T @ self.basis).norm(dim=-1)
