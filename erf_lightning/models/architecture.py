"""What describes a classifier, and what one says of a scan."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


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
    blueprint: str = ""  # of the backbone, where its name is not enough to build it
    # Of the evidence model:
    change: float = 0.14  # the unit in which labels learn changes to the detector
    whole_scan: bool = True  # whether it has a term that shifts all of a scan's patches alike


class Explanation(NamedTuple):
    logits: Tensor  # (3, classes)
    fused: Tensor  # the scan as one vector
    without: Tensor  # the log odds of disease as each slice is left out; empty where that is not tried
    influence: Tensor  # of each slice
    maps: Tensor | None = None  # (slices, rows, columns): each patch's log odds of disease
