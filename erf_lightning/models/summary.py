"""A scan's patches as one vector, for models other than ours. No label goes into it."""

from functools import cache

import numpy as np
import torch

from .detector import Detector
from .evidence import pooled
from .precision import exact

_built_in = cache(Detector.built_in)


@exact()
def summary(patches: np.ndarray, with_detector: bool) -> np.ndarray:
    """(slices, rows, columns, 1 + features) -> float32 (width,).

    With the built-in detector: its units' mean over the chest, their mean under its odds, and the scan's log odds.
    """
    whole = torch.tensor(patches).float()
    if not with_detector:
        return pooled(whole[None])[0].numpy()
    shares, units = whole[..., 0].flatten() / whole[..., 0].sum(), _built_in().units(whole).flatten(0, 2)
    odds = _built_in().out(units)[:, 0] + shares.log()
    return torch.cat([shares @ units, odds.softmax(0) @ units, odds.logsumexp(0, keepdim=True)]).numpy()
