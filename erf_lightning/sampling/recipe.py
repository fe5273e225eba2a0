"""How a scan is prepared. The store and the checkpoint both record it."""

from dataclasses import dataclass, replace
from typing import Any

from ..errors import ErfError
from ..models import FULL_CT, PATCH, WHOLE_SCAN_BACKBONES
from ..scans.scan import LUNG_WINDOW
from .samplers import SAMPLERS

SCORES = ("entropy", "huq", "discrepancy", "slices", "distance")


@dataclass(frozen=True)
class Recipe:
    sampler: str
    slices: int
    backbone: str
    frozen: bool
    score: str  # the uncertainty that refers scans
    encoder: str | None = None
    encoder_digest: str = ""  # of the weights, where the user named a file
    neighbours: str = "exact"  # how CSS finds them: exact or hnsw
    window: tuple[int, int] = LUNG_WINDOW
    size: int = 224
    pretrained: bool = True  # False draws seeded random weights, for timing without a download
    patches: bool = False  # whether a frozen backbone gives features for each patch of the chest, or for each slice
    blueprint: str = ""  # how to build the backbone, where timm does not know its name
    backbone_digest: str = ""  # of that and of its weights, unless both are timm's
    supplied_weights: bool = False  # whether they came from the user's own file

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", tuple(self.window))
        rules = {
            f"--sampler takes {', '.join(SAMPLERS)} or module:function, not {self.sampler}.": (
                self.sampler in SAMPLERS or ":" in self.sampler or "." in self.sampler
            ),
            f"--score takes {', '.join(SCORES)}.": self.score in SCORES,
            "--neighbours takes exact or hnsw.": self.neighbours in ("exact", "hnsw"),
            "--slices takes a number from 1 to 1024.": 1 <= self.slices <= 1024,
            "--size takes a number from 32 to 1024.": 32 <= self.size <= 1024,
            "--window takes [level, width], with a width above 0.": self.window[1] > 0,
            f"{self.backbone} has no pretrained weights to freeze. Add --frozen false.": not (
                self.frozen and self.backbone in WHOLE_SCAN_BACKBONES
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise ErfError(message)

    @property
    def own_sampler(self) -> bool:
        return self.sampler not in SAMPLERS

    @property
    def keeps_slices(self) -> bool:
        """Whether the store has every slice. The evidence model has no use for them: it crops from the files."""
        return not self.patches or self.own_sampler or SAMPLERS[self.sampler].embeds

    @property
    def pooled(self) -> bool:
        return self.frozen and not self.patches

    @property
    def crop_shape(self) -> tuple[int, int]:
        """As many pixels as a square of `size`, in a chest's proportions and in whole patches."""
        rows, columns = (PATCH * round(self.size * share / PATCH) for share in (6 / 7, 8 / 7))
        return rows, columns

    @property
    def fits_detector(self) -> bool:
        """Whether its features are those that the built-in detector learnt from."""
        return self.pretrained and self.backbone == RECIPES["fast"].backbone and not self.backbone_digest

    def changed(self, **values: Any) -> "Recipe":
        """With the values that are not None, and with what follows from the sampler."""
        values = {name: value for name, value in values.items() if value is not None}
        sampler = values.get("sampler", self.sampler)
        if sampler == "full":
            values |= {
                "backbone": FULL_CT,
                "frozen": False,
                "blueprint": "",
                "backbone_digest": "",
                "supplied_weights": False,
            }
        # Patches have a grey scale of their own, so another window asks for whole slices.
        if not values.get("frozen", self.frozen) or tuple(values.get("window", self.window)) != LUNG_WINDOW:
            values["patches"] = False
        if sampler in SAMPLERS and SAMPLERS[sampler].embeds:
            values.setdefault("encoder", self.encoder or "medclip")
        elif sampler in SAMPLERS:
            values |= {"encoder": None, "encoder_digest": ""}
        return replace(self, **values)


RECIPES = {
    "paper": Recipe("css", 32, "resnet34.a1_in1k", frozen=False, score="huq", encoder="medclip"),
    "fast": Recipe("lesion", 8, "mobilenetv3_large_100.ra_in1k", frozen=True, score="entropy", patches=True),
}
