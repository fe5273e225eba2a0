"""The classifier whose map is the model: a scan's odds of disease are the mean of its patches' odds.

Its input is (scans, slices, rows, columns, 1 + features): each patch's share of chest, and then its features.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from .architecture import Architecture, Explanation
from .detector import Detector
from .fusion import Standardise
from .heads import Heads
from .novelty import Novelty

# Labels learn changes to the detector, so the L2 penalty pulls back to it, and not to zero. The larger their unit,
# the weaker that pull: a finding may be no opacity, and another backbone has no detector to begin from.
FINDING_CHANGE, SCRATCH_CHANGE, SHARPENING = 0.5, 1.0, 0.5
ADAPTED_AT_ONCE = 16  # scans
HEALTHY_LOG_ODDS = -3  # about what the detector gives a healthy scan; scores are sharpened around this
POOLED_LENGTH = 1.7  # of a usual scan's pooled features; the longer, the less the penalty holds their weights back


class EvidenceClassifier(nn.Module):
    linear = False
    small = True

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, features, diseases = architecture, architecture.features - 1, architecture.classes - 1
        self.detector = Detector(features).requires_grad_(False)
        self.change = nn.Parameter(torch.zeros_like(self.detector.hidden.weight))
        self.sharpness = nn.Parameter(torch.zeros(1, 1))
        self.dropout, self.standardise = nn.Dropout(architecture.dropout), Standardise(2 * features)
        self.patch_heads, self.heads = Heads(self.detector.out.in_features, diseases), Heads(2 * features, diseases)
        for parameter in (*self.patch_heads.main.parameters(), *self.heads.main.parameters()):
            nn.init.zeros_(parameter)
        self.novelty = Novelty(2 * features)

    @property
    def loose(self) -> nn.Parameter | None:
        """The changes to the detector, where `freedom` has let them be large."""
        return None if self.architecture.whole_scan else self.change

    @torch.no_grad()
    def adapt(self, scans: list[Tensor], labels: Tensor, start: Detector | None) -> None:
        """Take the scale of these scans' features, and begin by giving each class its share of `labels`."""
        some = [
            pad_sequence(scans[first : first + ADAPTED_AT_ONCE], True)
            for first in range(0, len(scans), ADAPTED_AT_ONCE)
        ]
        if start:
            self.detector.load_state_dict(start.state_dict())
        else:
            self.detector.out.weight.zero_()  # random weights must draw no map
            self.detector.standardise_by(torch.cat([batch[batch[..., 0] > 0][:, 1:] for batch in some]).float())
        rows = torch.cat([pooled(batch.float()) for batch in some])
        self.standardise.fit(rows, POOLED_LENGTH / rows.shape[1] ** 0.5)
        counts = torch.bincount(labels, minlength=self.architecture.classes) + 0.5
        excess = torch.cat([self(batch) for batch in some]).mean(0)[:, 1:] - (counts[1:] / counts[0]).log()
        for head, shift in zip((self.heads.main, self.heads.first, self.heads.second), excess, strict=True):
            head.bias.sub_(shift)

    def fuse(self, patches: Tensor, depths: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """What the whole of each scan looks like. It shifts all of the scan's patches alike."""
        return self.standardise(pooled(patches.float()))

    def scores(self, patches: Tensor, fused: Tensor | None = None) -> Tensor:
        """Each patch's log odds, by each head, of each disease against health: (scans, patches, 3, diseases)."""
        patches, change = patches.float(), self.architecture.change
        units = self.dropout(self.detector.units(patches, change * self.change)).flatten(0, 3)
        found, sharpness = (_for_each_head(x) for x in (self.detector.out(units), (SHARPENING * self.sharpness).exp()))
        own = (found + change * self.patch_heads(units) - HEALTHY_LOG_ODDS) * sharpness + HEALTHY_LOG_ODDS
        whole = patches.new_zeros(len(patches), len(self.standardise.mean))  # which leaves the heads their biases
        if self.architecture.whole_scan:
            # Another hospital's scans lie far from the training ones, and must not gain a larger say by it.
            whole = (self.fuse(patches) if fused is None else fused).renorm(2, 0, POOLED_LENGTH)
        return own.unflatten(0, (len(patches), -1)) + self.heads(whole)[:, None]

    def forward(self, patches: Tensor, depths: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """Logits (scans, 3, classes). Padding has no share of chest, so it needs no mask."""
        return _logits(self.scores(patches), _log_shares(patches))

    def explain(self, patches: Tensor, depths: Tensor, mask: Tensor) -> Explanation:
        fused = self.fuse(patches := patches.float())
        scores, shares = self.scores(patches, fused), _log_shares(patches)
        maps = scores[0, :, 0].logsumexp(1).view(patches.shape[1:-1])
        shares = shares.view_as(maps)
        odds, sizes = (maps + shares).flatten(1).logsumexp(1), shares.exp().sum((1, 2))
        others = torch.eye(len(odds), dtype=torch.bool, device=odds.device)
        without = odds.expand_as(others).masked_fill(others, -torch.inf).logsumexp(1) - (1 - sizes).clamp(1e-6).log()
        logits = _logits(scores, shares.view(1, -1))[0]
        return Explanation(logits, fused[0], without if len(odds) > 1 else odds[:0], odds.softmax(0), maps)


def freedom(with_detector: bool, finding: bool) -> dict[str, Any]:
    """The fields of an Architecture that say how far labels may lead it from the built-in detector.

    Where that may not know the disease, the term for the whole scan would learn it first, and leave the map wrong.
    """
    if with_detector and not finding:
        return {}
    return {"change": FINDING_CHANGE if with_detector else SCRATCH_CHANGE, "whole_scan": False}


def _log_shares(patches: Tensor) -> Tensor:
    """(scans, patches), of the chest in all the scan's slices."""
    shares = patches[..., 0].flatten(1).float()
    return (shares / shares.sum(1, keepdim=True)).log()


def _logits(scores: Tensor, log_shares: Tensor) -> Tensor:
    """The healthy class's is 0."""
    return pad((scores + log_shares[..., None, None]).logsumexp(1), (1, 0))


def pooled(patches: Tensor) -> Tensor:
    """Each feature's mean over the chest, and the mean of its peak in each slice."""
    flat = patches.flatten(2, 3)
    shares, shown = flat[..., 0].flatten(1), flat[..., 0].amax(2, keepdim=True) > 0
    mean = (shares[:, None] @ flat.flatten(1, 2))[:, 0] / shares.sum(1, keepdim=True)
    return torch.cat([mean[:, 1:], flat.amax(2).sum(1)[:, 1:] / shown.sum(1)], dim=1)


def _for_each_head(values: Tensor) -> Tensor:
    """(rows, 1) -> (rows, 3, 1). Only the main head can teach what lies beneath the heads."""
    return torch.stack([values, values.detach(), values.detach()], dim=1)
