"""CSS, the paper's cluster-based sub-sampling: from each cluster a dense slice that is far from the others'."""

from functools import partial

import numpy as np

from ...errors import import_extra
from ..stages import Sample, StagedScan
from .coreset import k_centre
from .kmeans import k_means
from .parts import distances, pick_by_part

NEIGHBOURS = 10  # the paper's k, and its h
ALPHA, BETA, LAMBDA, ROUNDS = 0.5, 0.9, 0.5, 10
TINY = 1e-6  # stands in for the zero distance between repeated slices
EXACT_UP_TO = 3000


def css(scan: StagedScan, budget: int) -> Sample:
    hnsw = scan.recipe.neighbours == "hnsw" or len(scan) > EXACT_UP_TO
    return scan.take(pick_by_part(scan.embeddings, budget, partial(css_part, hnsw=hnsw)))


def css_part(points: np.ndarray, count: int, hnsw: bool = False) -> np.ndarray:
    clusters = k_means(points, count)
    neighbours, gaps = nearest(points, min(NEIGHBOURS, len(points) - 1), hnsw)
    density = 1 / gaps.mean(1).clip(TINY)
    members = clusters == np.unique(clusters)[:, None]  # (clusters, points)
    picks = np.where(members, density, -np.inf).argmax(1)
    rows, smoothed = np.arange(len(picks)), np.zeros(len(points))
    for _ in range(ROUNDS):
        repulsion = np.where(members, 0, distances(points[picks], points).clip(TINY) ** -ALPHA).sum(0)
        smoothed = BETA * smoothed + (1 - BETA) * repulsion
        candidates = np.zeros_like(members)
        candidates[rows[:, None], np.c_[picks, neighbours[picks]]] = True
        picks = np.where(candidates & members, density - LAMBDA * smoothed, -np.inf).argmax(1)
    return picks if len(picks) == count else k_centre(points, count, picks)  # repeated slices empty clusters


def nearest(points: np.ndarray, count: int, hnsw: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `count` nearest others, and how far they are."""
    own = np.arange(len(points))[:, None]
    if hnsw:
        index = import_extra("hnswlib", "paper").Index("l2", points.shape[1])
        index.init_index(len(points), ef_construction=50, random_seed=0)
        index.add_items(points, num_threads=1)
        index.set_ef(50)
        found, squares = index.knn_query(points, count + 1, num_threads=1)
        found, gaps = found.astype(int), np.sqrt(squares.astype(np.float64))
    else:
        found, gaps = np.broadcast_to(own.T, (len(points),) * 2), distances(points, points)
    order = np.argsort(np.where(found == own, np.inf, gaps), axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, order, 1), np.take_along_axis(gaps, order, 1)
