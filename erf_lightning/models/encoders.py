"""Slices -> the unit-length embeddings that CSS, CoreSet and ActiveFT choose among."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from ..errors import ErfError
from .weights import hub_file, load_strictly, medclip_file, read_weights

MEDCLIP_GREY = (0.5862785803043838,), (0.27950088968644304,)
IMAGENET_COLOUR = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SWIN_TINY = "microsoft/swin-tiny-patch4-window7-224"


class Normalise(nn.Module):
    """uint8 grey (slices, size, size) -> a network's normalised three channels, channels last."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...], size: int | None = None) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", torch.tensor(mean).expand(3) * 255, persistent=False)
        self.register_buffer("std", torch.tensor(std).expand(3) * 255, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        grey = images.float()
        if self.size and grey.shape[-1] != self.size:
            grey = interpolate(grey[:, None], self.size, mode="bicubic", antialias=True)[:, 0].clamp(0, 255)
        return ((grey[..., None] - self.mean) / self.std).permute(0, 3, 1, 2)


class Encoder(nn.Module):
    """`name` is medclip, swin-tiny or a timm model. `file` replaces the published weights."""

    def __init__(self, name: str, pretrained: bool, file: Path | None = None) -> None:
        super().__init__()
        if name not in ("medclip", "swin-tiny"):
            self.pixels, self.network = timm_network(name, pretrained, file, num_classes=0)
            return
        from .swin import renamed, swin

        medclip = name == "medclip"
        mean, std = MEDCLIP_GREY if medclip else IMAGENET_COLOUR
        self.pixels, self.network = Normalise(mean, std, 224), swin(medclip)
        if pretrained:
            file = file or (medclip_file() if medclip else hub_file(SWIN_TINY))
            state = renamed(self.network, read_weights(file), "vision_model.model." if medclip else "swin.")
            load_strictly(self.network, state, file)

    def forward(self, images: Tensor) -> Tensor:
        return normalize(self.network(self.pixels(images)))


def timm_network(name: str, pretrained: bool, file: Path | None = None, **options: Any) -> tuple[Normalise, Any]:
    import timm

    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) and ":" not in name else None
    except RuntimeError:
        config = None
    if config is None:
        raise ErfError(f"{name} is not a timm model. Give a name such as resnet18.a1_in1k.")
    network = timm.create_model(name, **options)
    if pretrained:
        file = file or hub_file(config.hf_hub_id or f"timm/{name}")
        load_strictly(network, read_weights(file), file)
    return Normalise(config.mean, config.std, config.input_size[-1] if config.fixed_input_size else None), network
