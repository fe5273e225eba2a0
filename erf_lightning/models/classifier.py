"""Backbone, fusion and the three heads."""

import pkgutil
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from . import WHOLE_SCAN_BACKBONES
from .backbones import TrainedBackbone
from .fusion import PoolFusion, TransformerFusion
from .heads import Heads
from .novelty import Novelty


@dataclass(frozen=True)
class Architecture:
    classes: int
    backbone: str | None  # None where a frozen one's features are the input
    features: int  # the width of those
    fusion: str
    width: int
    layers: int
    heads: int
    dropout: float  # after each block


class Classifier(nn.Module):
    def __init__(self, architecture: Architecture, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = plan = architecture
        self.backbone: Any = None
        if plan.backbone in WHOLE_SCAN_BACKBONES:
            self.backbone = pkgutil.resolve_name(f"{__package__}.{WHOLE_SCAN_BACKBONES[plan.backbone]}")()
        elif plan.backbone:
            self.backbone = TrainedBackbone(plan.backbone, pretrained, plan.dropout)
        features = self.backbone.width if self.backbone else plan.features
        self.fusion: PoolFusion | TransformerFusion = (
            PoolFusion(features)
            if plan.fusion == "pool"
            else TransformerFusion(features, plan.width, plan.layers, plan.heads, plan.dropout)
        )
        self.dropout = nn.Dropout(plan.dropout if plan.fusion == "pool" else 0)
        self.heads, self.novelty = Heads(self.fusion.width, plan.classes), Novelty(self.fusion.width)

    @property
    def linear(self) -> bool:
        """Whether only the heads learn, so that each scan needs fusing just once."""
        return self.backbone is None and isinstance(self.fusion, PoolFusion)

    def encode(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Images (batch, slices, size, size) or features -> features (batch, slices, width)."""
        if self.backbone is None:
            return inputs
        # Padding never enters the backbone, where it would count in the batch norms.
        if self.architecture.backbone in WHOLE_SCAN_BACKBONES:
            shown = torch.cat([self.backbone(scan[real]) for scan, real in zip(inputs, mask, strict=True)])
        else:
            shown = self.backbone(inputs[mask])
        return shown.new_zeros(*mask.shape, shown.shape[1]).index_put((mask,), shown)

    def classify(self, fused: Tensor) -> Tensor:
        return self.heads(self.dropout(fused))

    def forward(self, inputs: Tensor, depths: Tensor, mask: Tensor) -> Tensor:
        """Logits (batch, 3, classes): the main head's, then the two auxiliary heads'."""
        return self.classify(self.fusion(self.encode(inputs, mask), depths, mask))
