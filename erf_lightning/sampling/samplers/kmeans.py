"""faiss's k-means, kept out of torch's way."""

import sys
from functools import cache

import numpy as np

from ...workers import one_process
from .parts import distances

# There, faiss and torch each bring an OpenMP of their own, and a process that starts both is aborted.
APART = sys.platform == "darwin"
_process = cache(one_process)


def k_means(points: np.ndarray, count: int) -> np.ndarray:
    """Each point's cluster."""
    centres = _process(1).submit(_centres, points, count).result() if APART else _centres(points, count)
    return distances(points, centres).argmin(1)


def _centres(points: np.ndarray, count: int) -> np.ndarray:
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)  # the fastest at this size
    model = faiss.Kmeans(points.shape[1], count, seed=0, min_points_per_centroid=1, max_points_per_centroid=len(points))
    model.train(np.ascontiguousarray(points, np.float32))
    faiss.omp_set_num_threads(threads)
    return np.asarray(model.centroids)
