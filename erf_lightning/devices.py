"""Which device runs the networks. On a machine without a GPU, asking imports no torch."""

import ctypes
import os
import re
from functools import cache

from .errors import ErfError

DEVICES = "cpu, cuda, cuda:N or mps"


@cache
def resolve_device(name: str | None) -> str:
    """torch's name for the device asked for. The default is cuda where torch sees one, and otherwise cpu."""
    if name is not None and not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d*))?|mps", name):
        raise ErfError(f"--device takes {DEVICES}, not {name}.")
    if name == "cpu" or (name is None and not _has_driver()):
        return "cpu"
    import torch

    if name is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    count = int(torch.backends.mps.is_available()) if name == "mps" else torch.cuda.device_count()
    if int(name.partition(":")[2] or 0) >= count:
        seen = f"only {count}, numbered from 0" if count else "no such GPU"
        raise ErfError(f"--device {name}: torch sees {seen}. Check the driver and torch's build, or give --device cpu.")
    return name


def _has_driver() -> bool:
    """NVIDIA's or AMD's. Importing torch to ask would double the time of `erf predict` on one scan."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")
    return True
