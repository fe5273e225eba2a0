"""Do the probabilities of disease mean what they say? Calibration's slope and intercept, and Brier's score."""

from typing import Any

import numpy as np

from .metrics import Outcomes, number
from .resampling import Statistic, draws, percentiles

STEPS = 50
SMALLEST = 1e-12  # of a probability


def brier(outcomes: Outcomes) -> Statistic:
    errors = (outcomes.disease - (outcomes.labels > 0)) ** 2
    return lambda weights: float(weights @ errors / weights.sum())


def reliability(outcomes: Outcomes) -> dict[str, Any]:
    """`slope` and `intercept` are those of a logistic regression of disease on its predicted log odds."""
    diseased, score = outcomes.labels > 0, brier(outcomes)
    odds = np.log(outcomes.disease.clip(SMALLEST) / outcomes.probabilities[:, 0].clip(SMALLEST))

    def measures(weights: np.ndarray) -> np.ndarray:
        drawn = weights > 0
        return np.r_[_logistic(odds[drawn], diseased[drawn], weights[drawn]), score(weights)]

    names = "intercept", "slope", "brier"
    values = dict(zip(names, map(number, measures(np.ones(len(odds)))), strict=True))
    resampled = np.array([measures(weights) for weights in draws(outcomes.patients)]).T
    return values | {"intervals": dict(zip(names, map(percentiles, resampled), strict=True))}


def _logistic(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Intercept and slope, by Newton's method. NaN where `x` parts the classes, and so no slope is steep enough."""
    if y.all() or not y.any() or x[y].min() >= x[~y].max() or x[y].max() <= x[~y].min():
        return np.full(2, np.nan)
    design, line = np.stack([np.ones_like(x), x]), np.zeros(2)
    for _ in range(STEPS):
        chance = (1 + np.tanh(line @ design / 2)) / 2
        curvature = design * (weights * chance * (1 - chance)) @ design.T
        line += (step := np.linalg.lstsq(curvature, design @ (weights * (y - chance)))[0])
        if np.abs(step).max() < 1e-6:
            return line
    return np.full(2, np.nan)
