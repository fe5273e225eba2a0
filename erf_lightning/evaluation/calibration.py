"""Logits -> probabilities that mean what they say."""

from typing import NamedTuple

import numpy as np

SCALES = (1e-3, 20)  # always positive, so calibration can never reverse a model


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """In nats."""
    return -(probabilities * np.log(probabilities.clip(1e-30))).sum(-1)


class Calibration(NamedTuple):
    scale: float
    bias: list[float]

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return softmax(self.scale * logits + self.bias)


def fit_calibration(logits: np.ndarray, labels: np.ndarray) -> Calibration:
    """One temperature and a bias for each class, by maximum likelihood on Platt's softened targets."""
    from scipy.optimize import minimize

    classes = logits.shape[1]
    doubt = 1 / (np.bincount(labels, minlength=classes)[labels, None] + 2)  # keeps a perfect split finite
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        bias, probabilities = values[1:], softmax(values[0] * logits + values[1:])
        excess = probabilities - targets
        value = -(targets * np.log(probabilities.clip(1e-300))).sum() + bias @ bias / 2
        return value, np.r_[(excess * logits).sum(), excess.sum(0) + bias]

    best = minimize(loss, np.r_[1.0, np.zeros(classes)], jac=True, bounds=[SCALES, *[(None, None)] * classes]).x
    return Calibration(float(best[0]), best[1:].tolist())
