"""The classifier's raw answer for one scan. Testing and predicting both get it here, one scan at a time."""

import torch
from torch import Tensor

from ..models.classifier import Classifier
from ..models.heads import discrepancy
from ..models.precision import exact
from ..sampling.table import Output
from .policy import Answer


def as_batch(classifier: Classifier, inputs: Output) -> tuple[Tensor, Tensor, Tensor]:
    """Inputs, depths and mask, for a batch of this one scan."""
    device = classifier.heads.main.weight.device
    array, depths = (torch.tensor(x, device=device)[None] for x in (inputs.array, inputs.depths))
    return array, depths, torch.ones_like(depths, dtype=torch.bool)


@exact()
def fuse(classifier: Classifier, inputs: Output) -> Tensor:
    return classifier.fuse(*as_batch(classifier, inputs))[0]


@exact()
def answer_for(classifier: Classifier, inputs: Output) -> Answer:
    logits, fused, without, influence, maps = classifier.explain(*as_batch(classifier, inputs))
    odds = torch.cat([logits[:1, 1:].logsumexp(1) - logits[0, 0], without])
    return Answer(
        logits=logits[0].tolist(),
        discrepancy=discrepancy(*logits.softmax(-1)).item(),
        distance=classifier.novelty(fused).item(),
        spread=odds.sigmoid().std(correction=0).item(),
        influence=influence.tolist(),
        picks=inputs.indices or [],
        shares=maps is not None,
        maps=None if maps is None else maps.cpu().numpy(),
    )
