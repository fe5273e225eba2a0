"""MedCLIP-ViT, which is Swin-T with a projection, on torchvision's implementation."""

import re

import torch
from torch import Tensor, nn
from torchvision.models import swin_t

from ..errors import ErfError

# torchvision's names within a block -> those of transformers 4, in which the weights were published
BLOCK_NAMES = {
    "norm1": "layernorm_before",
    "norm2": "layernorm_after",
    "attn.proj": "attention.output.dense",
    "attn.qkv": "attention.self.{}",
    "attn": "attention.self",
    "mlp.0": "intermediate.dense",
    "mlp.3": "output.dense",
}
OUTER_NAMES = {
    "features.0.0": "embeddings.patch_embeddings.projection",
    "features.0.2": "embeddings.norm",
    "norm": "layernorm",
}


def swin(projected: bool) -> nn.Module:
    """Images -> the mean of the last tokens, 768 wide, or MedCLIP's 512-wide projection of it."""
    network = swin_t()
    network.head = nn.Linear(768, 512, bias=False) if projected else nn.Identity()
    return network


def renamed(network: nn.Module, published: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Every tensor that `network` needs, taken from a checkpoint whose Swin lies under `prefix`."""
    state = {}
    for key, own in network.state_dict().items():
        if key.endswith("relative_position_index"):  # fixed by the window's size, not learnt
            state[key] = own
            continue
        name = "vision_model.projection_head.weight" if key == "head.weight" else prefix + _published_name(key)
        names = [name.format(part) for part in ("query", "key", "value")] if "{}" in name else [name]
        if missing := [name for name in names if name not in published]:
            raise ErfError(f"the encoder's weights lack {missing[0]}. Give the file as it was published.")
        state[key] = torch.cat([published[name] for name in names])
    return state


def _published_name(key: str) -> str:
    module, _, tensor = key.rpartition(".")
    if module in OUTER_NAMES:
        return f"{OUTER_NAMES[module]}.{tensor}"
    found = re.fullmatch(r"features\.(\d)\.(?:(\d+)\.)?(.+)", module)
    assert found
    stage, block, part = (int(found[1]) - 1) // 2, found[2], found[3]
    within = f"blocks.{block}.{BLOCK_NAMES[part]}" if block else f"downsample.{part}"
    return f"encoder.layers.{stage}.{within}.{tensor}"
