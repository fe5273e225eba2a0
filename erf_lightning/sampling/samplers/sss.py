"""Subset slice selection: consecutive slices from the start, the middle and the end."""

import numpy as np

from ..stages import Sample, StagedScan


def sss(scan: StagedScan, budget: int) -> Sample:
    count = min(budget, len(scan))
    end = count // 3
    middle = count - 2 * end
    first = (len(scan) - middle) // 2
    return scan.take(np.r_[:end, first : first + middle, len(scan) - end : len(scan)])
