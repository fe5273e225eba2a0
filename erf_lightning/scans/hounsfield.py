"""Turn stored values into Hounsfield units, and check that they are."""

import numpy as np

from ..errors import ScanError
from .examined import examined_slices
from .scan import AIR_HU, Scan

AIR_BELOW_HU = -700
SOFT_TISSUE_HU = (-200, 200)
LEAST_AIR = 0.002  # shares of the volume
LEAST_SOFT_TISSUE = 0.02
MOST_BONE = 0.15  # above 700 HU; more is soft tissue that still carries an offset of 1024


def rescale(stored: np.ndarray, slope: float, intercept: float, out: np.ndarray) -> None:
    """Write rounded `stored * slope + intercept` into the int16 array `out`, with padding as air."""
    if slope == 1 and intercept == int(intercept) and abs(intercept) <= 32768 and stored.dtype.str[1:] in ("i2", "u2"):
        limits = np.iinfo(stored.dtype)
        # Clipped first, the sum fits int16, so wrapping arithmetic gives it without a wider copy.
        low, high = (min(max(int(hu - intercept), limits.min), limits.max) for hu in (AIR_HU, 32767))
        words = out.view(f"{stored.dtype.kind}2")  # which spares a cast
        np.clip(stored, stored.dtype.type(low), stored.dtype.type(high), out=words, casting="unsafe")
        if intercept:
            out += np.int64(intercept).astype(np.int16)
    else:
        values = stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)
        out[...] = np.fmin(np.fmax(values.round(), AIR_HU), 32767)  # fmax also turns NaN into air


def sparse(voxels: np.ndarray) -> np.ndarray:
    """About 32 values along each axis."""
    return voxels[tuple(slice(None, None, max(1, size // 32)) for size in voxels.shape)]


def is_hounsfield(values: np.ndarray) -> bool:
    """Every CT of a body has air near -1000, soft tissue near 0, and little bone."""
    soft = (values > SOFT_TISSUE_HU[0]) & (values < SOFT_TISSUE_HU[1])
    air, bone = values < AIR_BELOW_HU, values > 700
    return bool(air.mean() >= LEAST_AIR and soft.mean() >= LEAST_SOFT_TISSUE and bone.mean() <= MOST_BONE)


def check_hounsfield(scan: Scan) -> None:
    values = np.array([sparse(plane) for plane in scan.planes(sparse(examined_slices(scan)))])
    if not is_hounsfield(values):
        raise ScanError(
            f"its values run from {values.min()} to {values.max()} and are not Hounsfield units, which put "
            "air near -1000 and soft tissue near 0. Export it with its rescale, not windowed or normalised."
        )
