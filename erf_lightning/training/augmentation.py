"""A config's list of torchvision transforms -> one transform."""

from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch.cli import instantiate_class
from torch import Tensor

from ..errors import ErfError

HOME = "torchvision.transforms.v2"


def make_augmentation(entries: list[str | dict[str, Any]] | None) -> Callable[[Tensor], Tensor] | None:
    """Each entry is a class, or has its `class_path` and `init_args`. A bare name is one of torchvision's."""
    if not entries:
        return None
    from torchvision.transforms.v2 import Compose

    return Compose([_transform({"class_path": entry} if isinstance(entry, str) else entry) for entry in entries])


def check_augmentation(entries: list[str | dict[str, Any]] | None, size: int) -> None:
    """Try them on a blank scan, before any is read."""
    if augment := make_augmentation(entries):
        try:
            augment(torch.zeros(2, 1, size, size, dtype=torch.uint8))
        except (RuntimeError, TypeError, ValueError) as error:
            raise ErfError(f"--model.augment fails on grey uint8 images of {size} pixels: {error}") from error


def _transform(entry: dict[str, Any]) -> Any:
    if "class_path" not in entry or entry.keys() - {"class_path", "init_args"}:
        raise ErfError(f"--model.augment: each entry takes class_path and init_args, and one has {', '.join(entry)}.")
    path = entry["class_path"]
    try:
        return instantiate_class((), entry | {"class_path": path if "." in path else f"{HOME}.{path}"})
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ErfError(f"--model.augment: {path} cannot be made ({error}). See {HOME}.") from error
