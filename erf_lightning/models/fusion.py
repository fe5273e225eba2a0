"""The features of a scan's slices -> one vector.

Each fusion takes features (batch, slices, width), depths (batch, slices) from 0 to 1, and a mask
(batch, slices) that is false where a short scan was padded.
"""

import torch
from torch import Tensor, nn

from .architecture import Architecture

OUTLIER = 6  # standard deviations; one wild feature must not decide a scan
FREQUENCIES = 8
ATTENTION_UNITS = 64
ATTENDED_LENGTH = 2  # of a slice's features, so that one penalty suits any width


class Standardise(nn.Module):
    """Does nothing until it is fitted, which is for a frozen backbone's features."""

    mean: Tensor
    std: Tensor
    limit: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))
        self.register_buffer("limit", torch.tensor(torch.inf))

    def fit(self, rows: Tensor, spread: float = 1) -> None:
        """Each feature then has the standard deviation `spread`."""
        self.mean, self.std = rows.mean(0), (rows.std(0, correction=0) + 1e-6) / spread
        self.limit.fill_(OUTLIER * spread)

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) / self.std).clamp(-self.limit, self.limit)


class PoolFusion(nn.Module):
    """Each feature's mean and maximum over the slices. It has nothing to learn, so nothing to overfit."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.width = 2 * features
        self.standardise = Standardise(self.width)

    def adapt(self, scans: list[Tensor]) -> None:
        pooled = torch.stack([torch.cat([scan.mean(0), scan.amax(0)]) for scan in scans])
        self.standardise.fit(pooled, self.width**-0.5)  # to about unit length, so one penalty suits any width

    def forward(self, features: Tensor, depths: Tensor, mask: Tensor) -> Tensor:
        mean = (features * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        peak = features.masked_fill(~mask[..., None], -torch.inf).amax(1)
        return self.standardise(torch.cat([mean, peak], dim=1))


class AttentionFusion(nn.Module):
    """A mean of the slices under learnt weights: the gated attention of Ilse et al., 2018."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.width, self.standardise = features, Standardise(features)
        self.value, self.gate = nn.Linear(features, ATTENTION_UNITS), nn.Linear(features, ATTENTION_UNITS)
        self.score = nn.Linear(ATTENTION_UNITS, 1, bias=False)

    def adapt(self, scans: list[Tensor]) -> None:
        self.standardise.fit(torch.cat(scans), ATTENDED_LENGTH * self.width**-0.5)

    def forward(self, features: Tensor, depths: Tensor, mask: Tensor) -> Tensor:
        features = self.standardise(features)
        scores = self.score(self.value(features).tanh() * self.gate(features).sigmoid())
        return (scores.masked_fill(~mask[..., None], -torch.inf).softmax(1) * features).sum(1)


class TransformerFusion(nn.Module):
    """The paper's: a pre-norm transformer encoder, read at a class token."""

    def __init__(self, features: int, width: int, layers: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.standardise, self.dropout = Standardise(features), nn.Dropout(dropout)
        self.project, self.place = nn.Linear(features, width), nn.Linear(2 * FREQUENCIES, width)
        self.token = nn.Parameter(torch.randn(1, 1, width) * 0.02)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, 0, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def adapt(self, scans: list[Tensor]) -> None:
        self.standardise.fit(torch.cat(scans))

    def forward(self, features: Tensor, depths: Tensor, mask: Tensor) -> Tensor:
        angles = torch.pi * depths[..., None] * torch.arange(1, FREQUENCIES + 1, device=depths.device)
        tokens = self.project(self.standardise(features)) + self.place(torch.cat([angles.sin(), angles.cos()], -1))
        tokens = torch.cat([self.token.expand(len(tokens), -1, -1), tokens], dim=1)
        padding = nn.functional.pad(~mask, (1, 0))
        for layer in self.layers:
            tokens = self.dropout(layer(tokens, src_key_padding_mask=padding))
        return self.norm(tokens[:, 0])


Fusion = PoolFusion | AttentionFusion | TransformerFusion


def make_fusion(plan: Architecture, features: int) -> Fusion:
    if plan.fusion == "transformer":
        return TransformerFusion(features, plan.width, plan.layers, plan.heads, plan.dropout)
    return AttentionFusion(features) if plan.fusion == "attention" else PoolFusion(features)
