"""The slices that the checks and the lung profile look at. Their number follows the chest's length, not the files'."""

import numpy as np

from .scan import Scan

WIDEST_STEP_MM = 4.1  # a 6 mm nodule still falls on one of them
ASSUMED_LENGTH_MM = 320  # an image stack records no slice spacing


def step_mm(scan: Scan) -> float:
    return scan.spacing[0] if scan.spacing else min(ASSUMED_LENGTH_MM / len(scan), 10)


def stride(scan: Scan) -> int:
    return max(1, int(WIDEST_STEP_MM / step_mm(scan)))


def examined_slices(scan: Scan) -> np.ndarray:
    return np.union1d(np.arange(0, len(scan), stride(scan)), len(scan) - 1)


def nearest_examined(scan: Scan, index: int) -> int:
    return min(round(index / stride(scan)) * stride(scan), len(scan) - 1)
