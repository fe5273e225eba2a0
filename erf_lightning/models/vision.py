"""A published vision network, from timm or from transformers, with the preprocessing that it expects."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ..errors import ErfError
from .hub import hub_file
from .origin import Blueprint, Origin
from .weights import load_strictly, read_weights, without_prefix

LOADS_FILES = ("pretrained", "checkpoint_path", "cache_dir")  # how those of timm's arguments begin


class Normalise(nn.Module):
    """uint8 grey (slices, rows, columns) -> a network's normalised channels, channels last."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Any, std: Any, size: int | None = None) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", torch.tensor(mean) * 255, persistent=False)
        self.register_buffer("std", torch.tensor(std) * 255, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        grey = images.float()
        if self.size and grey.shape[1:] != (self.size, self.size):
            grey = interpolate(grey[:, None], self.size, mode="bicubic", antialias=True)[:, 0].clamp(0, 255)
        return ((grey[..., None] - self.mean) / self.std).permute(0, 3, 1, 2)


def vision_network(origin: Origin, pretrained: bool) -> tuple[Normalise, Any]:
    """The network has timm's interface, and no classifier."""
    blueprint = Blueprint.parse(origin.blueprint) if origin.blueprint else None
    if blueprint and blueprint.library == "transformers":
        from .hugging_face import HuggingFaceNetwork

        state = _state(origin.files) if pretrained else None
        return Normalise(*blueprint[2:]), HuggingFaceNetwork(blueprint, state, _source(origin))
    import timm

    name = blueprint.config["architecture"] if blueprint else origin.name
    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) and ":" not in name else None
    except RuntimeError:
        config = None
    if config is None:
        raise ErfError(f"{name} is not a timm model. Give a name such as resnet18.a1_in1k.")
    options = {"num_classes": 0}
    if blueprint:
        given = {key: value for key, value in blueprint.config["model_args"].items() if not key.startswith(LOADS_FILES)}
        options = given | options | {"in_chans": len(blueprint.mean)}
    network = timm.create_model(name, **options)  # type: ignore[arg-type]
    if pretrained:
        files = origin.files or (hub_file(config.hf_hub_id or f"timm/{name}"),)
        wanted = network.state_dict()
        state = without_prefix(_state(files), wanted, _source(origin))
        load_strictly(network, {key: _for_colour(value, wanted.get(key)) for key, value in state.items()}, files[0])
    if blueprint:
        return Normalise(*blueprint[2:]), network
    return Normalise(config.mean, config.std, config.input_size[-1] if config.fixed_input_size else None), network


def _state(files: tuple[Path, ...]) -> dict[str, Tensor]:
    return {key: value for file in files for key, value in read_weights(file).items()}


def _source(origin: Origin) -> object:
    return origin.files[0] if origin.files else origin.name


def _for_colour(weight: Tensor, wanted: Tensor | None) -> Tensor:
    """A first layer that learnt from grey images takes the mean of the three channels."""
    grey = wanted is not None and weight.ndim == wanted.ndim == 4 and (weight.shape[1], wanted.shape[1]) == (1, 3)
    return weight.expand(-1, 3, -1, -1) / 3 if grey else weight
