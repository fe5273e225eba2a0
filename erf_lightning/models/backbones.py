"""Picked slices -> a feature vector for each."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, adaptive_max_pool2d

from ..errors import ErfError
from . import IMAGENET_COLOUR, PATCH, mobilenet
from .hub import hub_file
from .origin import Origin
from .vision import Normalise, vision_network
from .weights import load_strictly, read_weights

COARSEST_STRIDE = 16  # later stages have learnt ImageNet's objects, and transfer worse to CT
MOST_HALF = 60_000  # float16 ends soon after


class FrozenBackbone(nn.Module):
    """From each early stage: the mean over the image, and the highest peak within the lungs."""

    depths: tuple[float, ...] = (1,)  # at which a transformer is read whose layers all have one stride

    def __init__(self, origin: Origin, pretrained: bool) -> None:
        super().__init__()
        self.stages: list[int] = []
        if origin == Origin(name := mobilenet.NAME):
            self.pixels, self.network = Normalise(*IMAGENET_COLOUR), mobilenet.MobileNet()
            if pretrained:
                load_strictly(self.network, mobilenet.with_merged_norms(read_weights(hub_file(f"timm/{name}"))), name)
            return
        self.pixels, self.network = vision_network(origin, pretrained)
        if not hasattr(self.network, "forward_intermediates"):
            raise ErfError(f"timm does not expose the stages of {origin.name}. Choose another --backbone.")
        last = {info["reduction"]: i for i, info in enumerate(self.network.feature_info)}  # type: ignore[arg-type]
        self.stages = [i for stride, i in last.items() if stride <= max(COARSEST_STRIDE, min(last))]
        if len(last) == 1:
            self.stages = sorted({round(depth * self.stages[0]) for depth in self.depths})

    def maps(self, images: Tensor) -> list[Tensor]:
        if not self.stages:
            return self.network(self.pixels(images))
        return self.network.forward_intermediates(  # type: ignore[operator]
            self.pixels(images), indices=self.stages, stop_early=True, intermediates_only=True
        )

    def forward(self, images: Tensor, lungs: Tensor) -> Tensor:
        """uint8 images and 0/1 masks, both (slices, size, size) -> (slices, width)."""
        features, share = [], lungs[:, None].float()
        for stage in self.maps(images):
            share = adaptive_avg_pool2d(share, (stage.shape[2], stage.shape[3]))
            values, weights = stage.flatten(2).mT, share.flatten(2).mT  # (slices, places, channels or 1)
            typical = weights.mT @ values / weights.sum(1, keepdim=True).clamp(min=1e-3)
            # A mean drowns a small lesion, and a plain maximum finds the ribs.
            features += [values.mean(1), (values - typical).mul_(weights).amax(1)]
        return torch.cat(features, dim=1)


class PatchBackbone(FrozenBackbone):
    """The same stages, on a grid of patches: each one's mean and, of the third, its peak."""

    depths = (0.4, 0.75)  # the last layers tell of the whole image, and less of the place

    def forward(self, images: Tensor, chests: Tensor) -> Tensor:
        """uint8 crops and 0/1 masks -> float16 (slices, rows, columns, 1 + width), the share of chest first."""
        grid, stages = (images.shape[1] // PATCH, images.shape[2] // PATCH), self.maps(images)
        share = adaptive_avg_pool2d(chests[:, None].float(), grid)
        means = [adaptive_avg_pool2d(stage, grid) for stage in stages]
        features = torch.cat(means + [adaptive_max_pool2d(stage, grid) for stage in stages[2:3]], dim=1)
        # Five significant bits, and zeros outside the chest, so that the store packs a scan into about 400 kB.
        bits = features.masked_fill(share == 0, 0).clamp_(-MOST_HALF, MOST_HALF).half().view(torch.int16)
        rounded = ((bits + 32) & -64).view(torch.float16)
        return torch.cat([share.half(), rounded], dim=1).permute(0, 2, 3, 1).contiguous()


class TrainedBackbone(nn.Module):
    """A network whose last layer is replaced by a linear one, as the paper does with ResNet-34."""

    width = 512

    def __init__(self, origin: Origin, pretrained: bool, dropout: float) -> None:
        super().__init__()
        self.pixels, self.network = vision_network(origin, pretrained)
        self.last = nn.Linear(self.network.head_hidden_size, self.width)
        self.dropout = nn.Dropout(dropout)
        for module in self.network.modules() if dropout else ():
            if type(module).__name__.endswith(("Block", "Bottleneck", "Residual", "Layer")):
                module.register_forward_hook(self._drop)

    def _drop(self, block: nn.Module, inputs: object, output: object) -> object:
        return self.dropout(output) if isinstance(output, Tensor) else output

    def forward(self, images: Tensor) -> Tensor:
        return self.last(self.network(self.pixels(images)))
