"""CoreSet: greedy k-centre."""

import numpy as np

from ..stages import Sample, StagedScan
from .parts import distances, pick_by_part


def coreset(scan: StagedScan, budget: int) -> Sample:
    return scan.take(pick_by_part(scan.embeddings, budget, k_centre))


def k_centre(points: np.ndarray, count: int, start: np.ndarray | None = None) -> np.ndarray:
    """Add the point farthest from those picked, starting with the one nearest the mean, or with `start`."""
    picks = list(distances(points.mean(0, keepdims=True), points).argmin(1) if start is None else start)
    nearest = distances(points[picks], points).min(0)
    while len(picks) < count:
        nearest[picks] = -1
        picks.append(nearest.argmax())
        nearest = np.minimum(nearest, distances(points[picks[-1:]], points)[0])
    return np.array(picks)
