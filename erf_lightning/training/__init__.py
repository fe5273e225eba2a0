"""Training with Lightning, and the experiments that are made of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .datamodule import ScanDataModule
    from .module import ErfModule

__all__ = ["ErfModule", "ScanDataModule"]

_HOMES = {"ErfModule": ".module", "ScanDataModule": ".datamodule"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading a config never waits for Lightning."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
