"""A recipe's fixed networks, loaded on first use so that a run which needs none never imports torch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..device_owner import Owner, owning
from ..devices import resolve_device
from ..errors import NO_GPU_MEMORY, ErfError, out_of_gpu_memory
from ..models.origin import Origin, find_backbone
from ..workers import Workers
from .recipe import Recipe
from .table import STAGES, stages_of

if TYPE_CHECKING:
    from torch import nn

BATCH = 8  # slices; more only spill out of a processor's cache
GPU_BATCH = 64


def origin_of(recipe: Recipe, file: Path | None) -> Origin:
    """The weights that the recipe names by their digest, and no others."""
    origin = find_backbone(recipe.backbone, file) if recipe.backbone_digest else Origin(recipe.backbone)
    if origin.digest != recipe.backbone_digest:
        raise ErfError(
            f"the weights of {recipe.backbone} are not those that this model began with. Give those to "
            "--backbone_weights, and leave them unchanged while ERF runs."
        )
    return origin


@dataclass
class Networks:
    recipe: Recipe
    encoder_file: Path | None = None
    saved: dict[str, Any] = field(default_factory=dict)  # a checkpoint's weights, by network
    device: str = "cpu"
    owner: Owner | None = None  # the process that runs them in place of this one
    loaded: dict[str, nn.Module] = field(default_factory=dict)
    batches: dict[str, int] = field(default_factory=dict)  # where the usual size has proved too large
    backbone_file: Path | None = None

    def get(self, name: str) -> nn.Module:
        """The `encoder` or the frozen `backbone`."""
        if name not in self.loaded:
            self.loaded[name] = self._load(name)
        return self.loaded[name]

    def run(self, name: str, *images: np.ndarray) -> np.ndarray:
        """uint8 (slices, size, size), and for the backbone their masks -> the features of each slice."""
        return self.owner.ask(name, images) if self.owner else self.run_together(name, [images])[0]

    def run_together(self, name: str, scans: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
        """As `run`, for several scans, whose slices share batches. Where the GPU cannot hold a batch, it is halved."""
        import torch

        from ..models.precision import exact

        arrays, parts, done = [np.concatenate(alike) for alike in zip(*scans, strict=True)], [], 0
        while done < len(arrays[0]):
            batch = self.batches.get(name, BATCH if self.device == "cpu" else GPU_BATCH)
            try:
                network = self.get(name)
                with exact():
                    inputs = (torch.tensor(array[done : done + batch], device=self.device) for array in arrays)
                    parts.append(network(*inputs).cpu().numpy())
                done += batch
            except RuntimeError as error:
                if not out_of_gpu_memory(error):
                    raise
                if batch == 1:
                    raise ErfError(NO_GPU_MEMORY) from error
                self.batches[name] = batch // 2
        return np.split(np.concatenate(parts), np.cumsum([len(images[0]) for images in scans])[:-1])

    def states(self) -> dict[str, Any]:
        """The weights that a checkpoint needs in order to stand alone."""
        names = [STAGES[name].network for name in stages_of(self.recipe) if STAGES[name].network]
        return {name: {k: v.cpu() for k, v in self.get(name).state_dict().items()} for name in names}

    def _load(self, name: str) -> nn.Module:
        import torch

        from ..models.backbones import FrozenBackbone, PatchBackbone
        from ..models.encoders import Encoder
        from ..models.weights import load_strictly

        fetch = self.recipe.pretrained and not self.saved
        network: nn.Module
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            if name == "backbone":
                named = Origin(self.recipe.backbone, self.recipe.blueprint, digest=self.recipe.backbone_digest)
                origin = origin_of(self.recipe, self.backbone_file) if fetch else named
                network = (PatchBackbone if self.recipe.patches else FrozenBackbone)(origin, fetch)
            elif name != "encoder":
                raise ValueError(f"there is no network called {name}")
            elif self.recipe.encoder:
                network = Encoder(self.recipe.encoder, fetch, self.encoder_file)
            else:
                raise ErfError(f"the sampler {self.recipe.sampler} uses embeddings. Name an --encoder.")
        if self.saved:
            load_strictly(network, self.saved[name], f"the checkpoint's {name}")
        return network.eval().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@dataclass(frozen=True)
class NetworkPlan:
    """What a worker is sent in place of the networks."""

    recipe: Recipe
    encoder_file: Path | None = None  # in place of the published weights
    checkpoint: Path | None = None  # in place of all of them
    device: str | None = None
    owner: Owner | None = None
    backbone_file: Path | None = None

    def origin(self) -> Origin:
        return origin_of(self.recipe, self.backbone_file)

    @lru_cache(maxsize=1)  # noqa: B019 (a process loads them once, however many scans it is sent)
    def load(self) -> Networks:
        if self.owner:
            return Networks(self.recipe, owner=self.owner)
        if self.checkpoint is None:
            device = resolve_device(self.device)
            return Networks(self.recipe, self.encoder_file, device=device, backbone_file=self.backbone_file)
        from ..models.weights import load_tensors

        return Networks(
            self.recipe, saved=load_tensors(self.checkpoint)["networks"], device=resolve_device(self.device)
        )

    @contextmanager
    def shared_with(self, workers: Workers) -> Iterator[NetworkPlan]:
        """The plan to send them. Meanwhile, this process alone uses the GPU."""
        with owning(self.device, workers, lambda name, scans: self.load().run_together(name, scans)) as owner:
            yield replace(self, owner=owner)
        if owner:  # training needs the memory
            import torch

            self.load().loaded.clear()
            torch.cuda.empty_cache()
