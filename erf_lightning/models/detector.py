"""A score for each patch of a chest. The built-in weights learnt it from lesions pasted into healthy lungs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, pad

from . import BUILT_IN_DETECTOR
from .weights import read_weights

UNITS = 64
PLACES = 3  # numbers that say where in the chest a patch lies


class Detector(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("std", torch.ones(features))
        self.hidden, self.out = nn.Linear(features + PLACES, UNITS), nn.Linear(UNITS, 1)

    @classmethod
    def built_in(cls) -> "Detector":
        weights = read_weights(BUILT_IN_DETECTOR)
        detector = cls(len(weights["mean"]))
        detector.load_state_dict(weights)
        return detector

    def standardise_by(self, features: Tensor) -> None:
        """(patches, features)."""
        self.mean, self.std = features.mean(0), features.std(0, correction=0) + 1e-3

    def units(self, features: Tensor, change: Tensor | float = 0) -> Tensor:
        """(..., rows, columns, features) -> (..., rows, columns, UNITS), with `change` added to the weights.

        Anything that stands before the features, such as a patch's share of chest, is passed over.
        """
        rows, columns = (torch.linspace(-1, 1, size, device=features.device) for size in features.shape[-3:-1])
        down, across = torch.meshgrid(rows, columns.abs(), indexing="ij")
        places = torch.stack([down, across, torch.hypot(down, across)], dim=-1)
        seen, placed = (self.hidden.weight + change).split([len(self.mean), PLACES], dim=1)
        seen = seen / self.std  # standardising the weights spares a pass over the features
        # As a convolution it is twice as quick, on processors whose width the matrix library does not use.
        kernel = pad(seen, (features.shape[-1] - len(self.mean), 0))[..., None, None]
        units = conv2d(features.reshape(-1, *features.shape[-3:]).permute(0, 3, 1, 2), kernel).permute(0, 2, 3, 1)
        units = units.reshape(*features.shape[:-1], UNITS)
        return (units + linear(places, placed, self.hidden.bias - seen @ self.mean)).relu_()

    def forward(self, features: Tensor) -> Tensor:
        """The log odds that each patch holds a lesion."""
        return self.out(self.units(features))[..., 0]
