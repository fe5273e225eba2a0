"""The classifier's options, and the schedules that suit the small ones. The docstring is the commands' help."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Schedule(NamedTuple):
    lr: float
    penalty: float
    batch_size: int
    warmup_epochs: int
    max_epochs: int


# On a frozen backbone
SMALL_MODELS = {
    "evidence": Schedule(0.03, 1.0, 32, 0, 10),
    "pool": Schedule(0.05, 0.2, 512, 5, 80),
    "attention": Schedule(0.03, 0.5, 64, 2, 25),
}
FUSIONS = (*SMALL_MODELS, "transformer")


@dataclass
class ModelOptions:
    """The classifier and its optimiser. Values left out come from the recipe.

    Args:
        fusion: evidence (the fast recipe's, which gives maps), transformer (the paper's), pool or attention.
        width: The transformer's width.
        layers: The transformer's layers.
        heads: The transformer's attention heads.
        dropout: Dropout after each block.
        lr: Adam's learning rate.
        penalty: The L2 penalty, against the loss summed over all training scans.
        warmup_epochs: Epochs over which the rate rises from zero.
        batch_size: Scans in a batch. The default is the paper's for the number of slices.
        discrepancy_weight: How much the auxiliary heads are paid to disagree.
        augment: For a trained backbone, torchvision transforms, each by name or by class_path and init_args.
    """

    fusion: str | None = None
    width: int = 384
    layers: int = 6
    heads: int = 6
    dropout: float = 0.0
    lr: float | None = None
    penalty: float | None = None
    warmup_epochs: int | None = None
    batch_size: int | None = None
    discrepancy_weight: float | None = None
    augment: list[str | dict[str, Any]] | None = None
