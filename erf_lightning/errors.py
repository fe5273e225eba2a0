"""The errors that users are meant to see. Each names the thing, the cause and the way out."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class ErfError(Exception):
    """A problem that the user can fix. The commands print it without a traceback."""


class ScanError(ErfError):
    """One scan cannot be read right. The other scans of a run go on."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        remedy = f'In the ERF checkout, run: pip install ".[{extra}]"'
        raise ErfError(f"{module} cannot be imported ({error}). {remedy}") from error


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a one-line message."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
