"""The paper's three parts of a scan, in which CSS, CoreSet and ActiveFT each choose."""

from collections.abc import Callable

import numpy as np

PERCENT = np.array([25, 15, 60])


def shares(total: int) -> np.ndarray:
    """Split by largest remainder, with at least one for each part when there are three to give."""
    counts, remainders = np.divmod(total * PERCENT, 100)
    counts[np.argsort(-remainders, kind="stable")[: total - counts.sum()]] += 1
    while total >= 3 and not counts.all():
        counts[counts.argmax()] -= 1
        counts[counts.argmin()] += 1
    return counts


def pick_by_part(embeddings: np.ndarray, budget: int, pick: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    """min(budget, slices) ascending indices. `pick` is only asked for fewer slices than its part has."""
    if len(embeddings) <= budget:
        return np.arange(len(embeddings))
    sizes = shares(len(embeddings))
    budgets = np.minimum(shares(budget), sizes)
    while budgets.sum() < budget:  # what a part cannot hold goes to the one with most room
        budgets[(sizes - budgets).argmax()] += 1
    picks = [
        start + (np.arange(size) if count == size else pick(embeddings[start : start + size], int(count)))
        for start, size, count in zip(sizes.cumsum() - sizes, sizes, budgets, strict=True)
        if count
    ]
    return np.sort(np.concatenate(picks))


def distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Euclidean, (len(these), len(those)). Rounded, so that repeated slices tie on every machine."""
    these, those = these.astype(np.float64), those.astype(np.float64)
    squares = (these**2).sum(1)[:, None] + (those**2).sum(1) - 2 * these @ those.T
    return np.sqrt(squares.round(12).clip(0))
