"""The Full CT baseline's backbone: pytorchvideo's 3-D ResNet-50 on every slice."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..errors import import_extra


class FullCT(nn.Module):
    width = 2048

    def __init__(self) -> None:
        super().__init__()
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it still uses torch.jit
            resnet = import_extra("pytorchvideo.models.resnet", "paper").create_resnet(input_channel=1, head=None)
        stem, *stages = resnet.blocks
        self.blocks = nn.ModuleList([stem, *(block for stage in stages for block in stage.res_blocks)])

    def forward(self, images: Tensor) -> Tensor:
        """One scan's uint8 (slices, size, size) -> (slices, width), of any length."""
        volume = (images[None, None] / 127.5 - 1).contiguous(memory_format=torch.channels_last_3d)
        for block in self.blocks:
            if self.training:  # keep each block's input alone, and compute the rest again when going back
                contexts = lambda block=block: (nullcontext(), _statistics_held(block))  # noqa: E731
                volume = checkpoint(block, volume, use_reentrant=False, context_fn=contexts)
            else:
                volume = block(volume)
        return volume[0].mean((2, 3)).T


@contextmanager
def _statistics_held(block: nn.Module) -> Iterator[None]:
    """The second pass must not count the batch in the running statistics again."""
    norms = {norm: norm.momentum for norm in block.modules() if isinstance(norm, nn.BatchNorm3d)}
    for norm in norms:
        norm.momentum = 0
    try:
        yield
    finally:
        for norm, momentum in norms.items():
            norm.momentum = momentum
