"""ActiveFT (Xie et al., CVPR 2023): fit unit vectors to the embeddings, and take the slice nearest each."""

import numpy as np

from ..stages import Sample, Stages
from .parts import pick_by_part

TAU, RATE, STEPS = 0.07, 1e-3, 300
BETAS, EPSILON = (0.9, 0.999), 1e-8  # Adam's


def activeft(scan: Stages, budget: int) -> Sample:
    return scan.take(pick_by_part(scan.embeddings, budget, activeft_part))


def activeft_part(points: np.ndarray, count: int) -> np.ndarray:
    start = np.random.default_rng(0).choice(len(points), count, replace=False)
    picks: list[int] = []
    for similarity in fit_vectors(points, points[start]) @ points.T:
        similarity[picks] = -np.inf
        picks.append(int(similarity.argmax()))
    return np.array(picks)


def fit_vectors(points: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """Minimise -mean log(P / (P + S)) with Adam. The gradient is written out, which spares autograd's cost."""
    mean, square, rows = np.zeros_like(raw), np.zeros_like(raw), np.arange(len(points))
    for step in range(1, STEPS + 1):
        lengths = np.linalg.norm(raw, axis=1, keepdims=True)
        vectors = raw / lengths
        similarity, crowding = points @ vectors.T, np.exp(vectors @ vectors.T / TAU)
        nearest, crowd = similarity.argmax(1), crowding.sum(1)
        pull = np.zeros_like(similarity)
        pull[rows, nearest] = crowd[nearest] / (np.exp(similarity[rows, nearest] / TAU) + crowd[nearest])
        gradient = ((pull.sum(0) / crowd)[:, None] * crowding @ vectors - pull.T @ points) / (TAU * len(points))
        gradient = (gradient - vectors * (gradient * vectors).sum(1, keepdims=True)) / lengths
        mean += (1 - BETAS[0]) * (gradient - mean)
        square += (1 - BETAS[1]) * (gradient**2 - square)
        raw = raw - RATE * mean / (1 - BETAS[0] ** step) / (np.sqrt(square / (1 - BETAS[1] ** step)) + EPSILON)
    return raw / np.linalg.norm(raw, axis=1, keepdims=True)
