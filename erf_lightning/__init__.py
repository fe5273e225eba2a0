"""Screen chest CT for lung disease from a few key slices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import ErfError, ScanError
    from .reader import read_scan
    from .scans.scan import Scan
    from .screening.policy import Result
    from .screening.screener import Screener
    from .store.reading import read_store

__version__ = "0.1.0"
__all__ = ["ErfError", "Result", "Scan", "ScanError", "Screener", "read_scan", "read_store"]

_HOMES = {
    "ErfError": ".errors",
    "ScanError": ".errors",
    "read_scan": ".reader",
    "read_store": ".store.reading",
    "Scan": ".scans.scan",
    "Result": ".screening.policy",
    "Screener": ".screening.screener",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `erf --help` and `read_scan` never wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
