"""Backbone, fusion and the three heads."""

import pkgutil
from typing import Any

import torch
from torch import Tensor, nn

from . import WHOLE_SCAN_BACKBONES
from .architecture import Architecture, Explanation
from .backbones import TrainedBackbone
from .detector import Detector
from .evidence import EvidenceClassifier
from .fusion import PoolFusion, TransformerFusion, make_fusion
from .heads import Heads
from .novelty import Novelty
from .origin import Origin

MOST_WEIGHED = 128  # slices; leaving each out in turn costs their number squared


class SliceClassifier(nn.Module):
    """A vector for each slice, fused into one for the scan: the paper's model, and the pooled one."""

    def __init__(self, architecture: Architecture, pretrained: Origin | None = None) -> None:
        super().__init__()
        self.architecture = plan = architecture
        self.backbone: Any = None
        if plan.backbone in WHOLE_SCAN_BACKBONES:
            self.backbone = pkgutil.resolve_name(f"{__package__}.{WHOLE_SCAN_BACKBONES[plan.backbone]}")()
        elif plan.backbone:
            self.backbone = TrainedBackbone(
                pretrained or Origin(plan.backbone, plan.blueprint), bool(pretrained), plan.dropout
            )
        features = self.backbone.width if self.backbone else plan.features
        self.fusion = make_fusion(plan, features)
        self.dropout = nn.Dropout(0 if plan.fusion == "transformer" else plan.dropout)
        self.heads, self.novelty = Heads(self.fusion.width, plan.classes), Novelty(self.fusion.width)

    @property
    def linear(self) -> bool:
        """Whether only the heads learn, so that each scan needs fusing just once."""
        return self.backbone is None and isinstance(self.fusion, PoolFusion)

    @property
    def small(self) -> bool:
        """Whether it trains in seconds on a processor, and settles with no epoch to choose."""
        return self.backbone is None and not isinstance(self.fusion, TransformerFusion)

    def adapt(self, scans: list[Tensor], labels: Tensor, start: Detector | None) -> None:
        """Take the scale of a frozen backbone's features."""
        self.fusion.adapt(scans)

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

    def fuse(self, inputs: Tensor, depths: Tensor, mask: Tensor) -> Tensor:
        return self.fusion(self.encode(inputs, mask), depths, mask)

    def forward(self, inputs: Tensor, depths: Tensor, mask: Tensor) -> Tensor:
        """Logits (batch, 3, classes): the main head's, then the two auxiliary heads'."""
        return self.classify(self.fuse(inputs, depths, mask))

    def explain(self, inputs: Tensor, depths: Tensor, mask: Tensor) -> Explanation:
        """For a batch of one scan. A slice's influence is how far the log odds of disease fall without it."""
        features, count = self.encode(inputs, mask), mask.shape[1]
        if 1 < count <= MOST_WEIGHED:  # the whole scan, then the scan without each slice in turn
            mask = torch.cat([mask, ~torch.eye(count, dtype=torch.bool, device=mask.device)])
        fused = self.fusion(features.expand(len(mask), -1, -1), depths.expand(len(mask), -1), mask)
        logits = self.classify(fused)
        odds = logits[:, 0, 1:].logsumexp(1) - logits[:, 0, 0]
        return Explanation(logits[0], fused[0], odds[1:], odds[0] - odds[1:])


Classifier = SliceClassifier | EvidenceClassifier


def make_classifier(architecture: Architecture, pretrained: Origin | None = None) -> Classifier:
    """`pretrained` has the weights with which a backbone that trains begins."""
    if architecture.fusion == "evidence":
        return EvidenceClassifier(architecture)
    return SliceClassifier(architecture, pretrained)
