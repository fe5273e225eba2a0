"""Evenly spaced slices."""

import numpy as np

from ..stages import Sample, StagedScan


def even(scan: StagedScan, budget: int) -> Sample:
    """The middle slice of each of `budget` equal slabs, so the picks span the scan."""
    count = min(budget, len(scan))
    return scan.take((2 * np.arange(count) + 1) * len(scan) // (2 * count))


def ess(scan: StagedScan, budget: int) -> Sample:
    """The paper's even slice selection: one slice in every floor(n / m). It can miss half the scan."""
    return scan.take(np.arange(0, len(scan), max(1, len(scan) // budget))[:budget])


def every(scan: StagedScan, budget: int) -> Sample:
    """Full CT keeps all slices, whatever the budget."""
    return scan.take(np.arange(len(scan)))
