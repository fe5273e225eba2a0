"""The errors that users are meant to see. Each names the thing, the cause and the way out."""

import errno
import re
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

NO_MEMORY = "the machine ran out of memory on it. Lower --workers, close other programs, or use a larger machine."
NO_GPU_MEMORY = "the GPU ran out of memory. Stop other programs that use it, or give another --device."
# As torch, OpenCV, ITK, zlib and Python's threads put it
ALLOCATION = re.compile(
    r"allocate memory|failed to allocate|bad_alloc|(out of|insufficient) memory|start new thread|map segment", re.I
)


class ErfError(Exception):
    """A problem that the user can fix. The commands print it without a traceback."""


class ScanError(ErfError):
    """One scan cannot be read right. The other scans of a run go on."""


def out_of_memory(error: BaseException) -> bool:
    """Libraries report it under errors of their own, which look like those for damaged bytes."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    return not isinstance(error, ErfError) and bool(ALLOCATION.search(str(error)))


def out_of_gpu_memory(error: BaseException) -> bool:
    return out_of_memory(error) and bool(re.search("CUDA|HIP|MPS", str(error)))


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
