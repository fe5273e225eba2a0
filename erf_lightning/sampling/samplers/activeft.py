"""ActiveFT (Xie et al., CVPR 2023): fit unit vectors to the embeddings, and take the slice nearest each."""

import numpy as np
import torch
from torch.nn.functional import normalize

from ..stages import Sample, StagedScan
from .parts import pick_by_part

TAU, RATE, STEPS = 0.07, 1e-3, 300


def activeft(scan: StagedScan, budget: int) -> Sample:
    return scan.take(pick_by_part(scan.embeddings, budget, activeft_part))


def activeft_part(points: np.ndarray, count: int) -> np.ndarray:
    start = np.random.default_rng(0).choice(len(points), count, replace=False)
    picks: list[int] = []
    for similarity in fit_vectors(points, points[start]) @ points.T:
        similarity[picks] = -np.inf
        picks.append(int(similarity.argmax()))
    return np.array(picks)


def fit_vectors(points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Minimise -mean log(P / (P + S)): P draws a vector to the points nearest it, and S keeps the vectors apart."""
    with torch.inference_mode(False), torch.enable_grad():  # whatever the caller has set
        fixed, raw = torch.tensor(points), torch.tensor(start, requires_grad=True)
        optimiser = torch.optim.Adam([raw], RATE)
        for _ in range(STEPS):
            vectors = normalize(raw)
            similarity, nearest = (fixed @ vectors.T).max(1)
            pull, crowd = (similarity / TAU).exp(), (vectors.detach() @ vectors.T / TAU).exp().sum(0)
            optimiser.zero_grad()
            (-(pull / (pull + crowd[nearest])).log().mean()).backward()
            optimiser.step()
    return normalize(raw.detach()).numpy()
