"""Slices -> the unit-length embeddings that CSS, CoreSet and ActiveFT choose among."""

from pathlib import Path

from torch import Tensor, nn
from torch.nn.functional import normalize

from . import IMAGENET_COLOUR
from .hub import hub_file
from .origin import Origin
from .vision import Normalise, vision_network
from .weights import load_strictly, medclip_file, read_weights

MEDCLIP_GREY = (0.5862785803043838,) * 3, (0.27950088968644304,) * 3
SWIN_TINY = "microsoft/swin-tiny-patch4-window7-224"


class Encoder(nn.Module):
    """`name` is medclip, swin-tiny or a timm model. `file` replaces the published weights."""

    def __init__(self, name: str, pretrained: bool, file: Path | None = None) -> None:
        super().__init__()
        if name not in ("medclip", "swin-tiny"):
            self.pixels, self.network = vision_network(Origin(name, files=(file,) if file else ()), pretrained)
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
