"""The main head, the two auxiliary heads, and what the paper computes from their probabilities."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy


class Heads(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.main, self.first, self.second = (nn.Linear(width, classes) for _ in range(3))

    def forward(self, fused: Tensor) -> Tensor:
        """(batch, width) -> float32 logits (batch, 3, classes). Only the main head can teach the trunk."""
        detached = fused.detach()
        return torch.stack([self.main(fused), self.first(detached), self.second(detached)], dim=1).float()


def discrepancy(main: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """The three pairwise L1 distances, over the number of classes. (batch, classes) -> (batch,)."""
    heads = torch.stack([main, first, second])
    return (heads - heads.roll(1, 0)).abs().sum(0).mean(-1)


def auxiliary_loss(logits: Tensor, labels: Tensor, weight: float) -> Tensor:
    """Both auxiliary heads must be right, and are paid for disagreeing with each other and the main head."""
    main, first, second = logits.softmax(-1).unbind(1)
    errors = cross_entropy(logits[:, 1], labels) + cross_entropy(logits[:, 2], labels)
    return errors - weight * discrepancy(main.detach(), first, second).mean()
