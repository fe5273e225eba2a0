"""A recipe's fixed networks, loaded on first use so that a run which needs none never imports torch."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import ErfError
from .recipe import Recipe
from .table import STAGES, stages_of

if TYPE_CHECKING:
    from torch import nn

BATCH = 8  # slices; more only spill out of a processor's cache
GPU_BATCH = 64


@dataclass
class Networks:
    recipe: Recipe
    encoder_file: Path | None = None
    saved: dict[str, Any] = field(default_factory=dict)  # a checkpoint's weights, by role
    loaded: dict[str, nn.Module] = field(default_factory=dict)

    def get(self, role: str) -> nn.Module:
        """The `encoder` or the frozen `backbone`."""
        if role not in self.loaded:
            self.loaded[role] = self._load(role)
        return self.loaded[role]

    def run(self, role: str, *images: np.ndarray) -> np.ndarray:
        """uint8 (slices, size, size), and for the backbone their lungs -> float32 (slices, width)."""
        import torch

        from ..models.device import device, exact

        network, batch = self.get(role), BATCH if device().type == "cpu" else GPU_BATCH
        with exact():
            parts = [
                network(*(torch.tensor(array[first : first + batch], device=device()) for array in images))
                for first in range(0, len(images[0]), batch)
            ]
        return torch.cat(parts).cpu().numpy()

    def states(self) -> dict[str, Any]:
        """The weights that a checkpoint needs in order to stand alone."""
        roles = [STAGES[name].network for name in stages_of(self.recipe) if STAGES[name].network]
        return {role: {k: v.cpu() for k, v in self.get(role).state_dict().items()} for role in roles}

    def _load(self, role: str) -> nn.Module:
        import torch

        from ..models.backbones import FrozenBackbone
        from ..models.device import device
        from ..models.encoders import Encoder

        fetch = self.recipe.pretrained and not self.saved
        network: nn.Module
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            if role == "backbone":
                network = FrozenBackbone(self.recipe.backbone, fetch)
            elif self.recipe.encoder:
                network = Encoder(self.recipe.encoder, fetch, self.encoder_file)
            else:
                raise ErfError(f"the sampler {self.recipe.sampler} uses embeddings. Name an --encoder.")
        if self.saved:
            network.load_state_dict(self.saved[role])
        return network.eval().to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


class Weights(NamedTuple):
    """Where a worker finds the networks' weights, if they are not the published ones."""

    encoder: Path | None = None
    checkpoint: Path | None = None


@lru_cache(maxsize=1)
def shared_networks(recipe: Recipe, weights: Weights) -> Networks:
    """One for each process, however many scans it is sent."""
    if weights.checkpoint is None:
        return Networks(recipe, weights.encoder)
    from ..models.weights import load_tensors

    return Networks(recipe, saved=load_tensors(weights.checkpoint)["networks"])
