"""The classifier's raw answer for one scan. Testing and predicting both get it here, one scan at a time."""

from typing import Any

import torch
from torch import Tensor

from ..models.classifier import Classifier
from ..models.heads import discrepancy
from ..models.precision import exact
from ..sampling.table import Output
from .policy import Answer

MOST_WEIGHED = 128  # slices; leaving each out in turn costs their number squared


def as_batch(classifier: Classifier, inputs: Output) -> tuple[Tensor, Tensor, Tensor]:
    """Features, depths and mask, for a batch of this one scan."""
    device = classifier.heads.main.weight.device
    array, depths = (torch.tensor(x, device=device)[None] for x in (inputs.array, inputs.depths))
    mask = torch.ones_like(depths, dtype=torch.bool)
    return classifier.encode(array, mask), depths, mask


@exact()
def fuse(classifier: Classifier, inputs: Output) -> Tensor:
    return classifier.fusion(*as_batch(classifier, inputs))[0]


@exact()
def answer_for(classifier: Classifier, inputs: Output) -> Answer:
    features, depths, mask = as_batch(classifier, inputs)
    count = mask.shape[1]
    if 1 < count <= MOST_WEIGHED:  # the whole scan, then the scan without each slice in turn
        mask = torch.cat([mask, ~torch.eye(count, dtype=torch.bool, device=mask.device)])
    fused = classifier.fusion(features.expand(len(mask), -1, -1), depths.expand(len(mask), -1), mask)
    logits = classifier.classify(fused)
    odds = logits[:, 0, 1:].logsumexp(1) - logits[:, 0, 0]  # log odds of disease
    plain: dict[str, Any] = {
        "logits": logits[0, 0],
        "discrepancy": discrepancy(*logits[0].softmax(-1)),
        "distance": classifier.novelty(fused[0]),
        "spread": odds.sigmoid().std(correction=0),
        "influence": odds[0] - odds[1:],
    }
    return Answer(**{name: value.tolist() for name, value in plain.items()}, picks=inputs.indices or [])
