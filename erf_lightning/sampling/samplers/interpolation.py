"""The samplers that make new images along the body's axis, and so pick no whole slices."""

import numpy as np
from scipy.interpolate import make_interp_spline

from ..stages import Sample, StagedScan

NEGLIGIBLE = 1e-5  # a spline's weights fall fourfold with each slice; these change no grey level


def projection(scan: StagedScan, budget: int) -> Sample:
    """The maximum-intensity projection of each of `budget` slabs."""
    slabs = np.array_split(np.arange(len(scan)), min(budget, len(scan)))
    images = np.stack([scan.images[slab[0] : slab[-1] + 1].max(0) for slab in slabs])
    return Sample(images, np.array([slab.mean() for slab in slabs]) / max(1, len(scan) - 1))


def linear(scan: StagedScan, budget: int) -> Sample:
    return _resample(scan, budget, degree=1)


def spline(scan: StagedScan, budget: int) -> Sample:
    return _resample(scan, budget, degree=3)


def _resample(scan: StagedScan, budget: int, degree: int) -> Sample:
    """`budget` images from the first slice to the last, each a weighted sum of the slices near it."""
    count, depths = len(scan), np.linspace(0, 1, budget) if budget > 1 else np.array([0.5])
    weights = make_interp_spline(np.arange(count), np.eye(count), min(degree, count - 1))(depths * (count - 1))
    near = np.abs(weights) > NEGLIGIBLE
    needed = near.any(0)
    slices = scan.take(np.flatnonzero(needed)).images
    images = [
        np.tensordot(row[use].astype(np.float32), slices[use[needed]].astype(np.float32), 1)
        for row, use in zip(weights, near, strict=True)
    ]
    return Sample(np.round(images).clip(0, 255).astype(np.uint8), depths)
