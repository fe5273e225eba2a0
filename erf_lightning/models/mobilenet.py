"""The first four stages of MobileNetV3-Large, the fast recipe's backbone.

timm has the same network, but importing timm takes longer than all the rest of `erf predict`. This copy
also has its batch norms merged into the convolutions, since it is never trained.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

NAME = "mobilenetv3_large_100.ra_in1k"
# timm's block name -> kernel, stride, expanded width, squeezed width, output width (Howard et al., 2019)
BLOCKS = {
    "0.0": (3, 1, 16, 0, 16),
    "1.0": (3, 2, 64, 0, 24),
    "1.1": (3, 1, 72, 0, 24),
    "2.0": (5, 2, 72, 24, 40),
    "2.1": (5, 1, 120, 32, 40),
    "2.2": (5, 1, 120, 32, 40),
    "3.0": (3, 2, 240, 0, 80),
    "3.1": (3, 1, 200, 0, 80),
    "3.2": (3, 1, 184, 0, 80),
    "3.3": (3, 1, 184, 0, 80),
    "4.0": (3, 1, 480, 120, 112),
    "4.1": (3, 1, 672, 168, 112),
}
STAGE_ENDS = ("0.0", "1.1", "2.2", "4.1")


class Block(nn.Module):
    def __init__(self, width: int, kernel: int, stride: int, expanded: int, squeezed: int, out: int) -> None:
        super().__init__()
        self.activation = nn.Hardswish(inplace=True) if out >= 80 else nn.ReLU(inplace=True)
        self.expand = nn.Conv2d(width, expanded, 1) if expanded != width else None
        self.spread = nn.Conv2d(expanded, expanded, kernel, stride, kernel // 2, groups=expanded)
        self.squeeze = nn.Conv2d(expanded, squeezed, 1) if squeezed else None
        self.excite = nn.Conv2d(squeezed, expanded, 1) if squeezed else None
        self.project = nn.Conv2d(expanded, out, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.activation(self.spread(self.activation(self.expand(x)) if self.expand else x))
        if self.squeeze and self.excite:
            y *= functional.hardsigmoid(self.excite(self.squeeze(y.mean((2, 3), keepdim=True)).relu()))
        y = self.project(y)
        return y.add_(x) if y.shape == x.shape else y


class MobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [16, *(row[-1] for row in BLOCKS.values())]
        self.stem = nn.Conv2d(3, 16, 3, 2, 1)
        self.blocks = nn.ModuleList(Block(width, *row) for width, row in zip(widths, BLOCKS.values(), strict=False))

    def forward(self, x: Tensor) -> list[Tensor]:
        """The feature map at the end of each stage."""
        x, maps = functional.hardswish(self.stem(x), inplace=True), []
        for name, block in zip(BLOCKS, self.blocks, strict=True):
            x = block(x)
            if name in STAGE_ENDS:
                maps.append(x)
        return maps


def with_merged_norms(published: dict[str, Tensor]) -> dict[str, Tensor]:
    """timm's weights under this network's names, each batch norm merged into its convolution."""
    state = {}

    def merge(own: str, conv: str, norm: str) -> None:
        scale = published[f"{norm}.weight"] * torch.rsqrt(published[f"{norm}.running_var"] + 1e-5)
        state[f"{own}.weight"] = published[f"{conv}.weight"] * scale[:, None, None, None]
        state[f"{own}.bias"] = published[f"{norm}.bias"] - published[f"{norm}.running_mean"] * scale

    merge("stem", "conv_stem", "bn1")
    for index, (name, row) in enumerate(BLOCKS.items()):
        convs = (
            {"expand": "conv_pw", "spread": "conv_dw", "project": "conv_pwl"}
            if index
            else {"spread": "conv_dw", "project": "conv_pw"}
        )
        for number, (own, conv) in enumerate(convs.items(), 1):
            merge(f"blocks.{index}.{own}", f"blocks.{name}.{conv}", f"blocks.{name}.bn{number}")
        for own, conv in {"squeeze": "conv_reduce", "excite": "conv_expand"}.items() if row[3] else ():
            state |= {
                f"blocks.{index}.{own}.{t}": published[f"blocks.{name}.se.{conv}.{t}"] for t in ("weight", "bias")
            }
    return state
