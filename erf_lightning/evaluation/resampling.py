"""Folds and intervals by patient. `patients` numbers each scan's patient from 0."""

from collections.abc import Callable, Iterator

import numpy as np

Statistic = Callable[[np.ndarray], float]  # from each scan's weight; NaN where it is undefined
DRAWS = 1000


def assign_folds(labels: np.ndarray, patients: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each scan's fold. Patients are shuffled within their class, and dealt out like cards."""
    _, patients = np.unique(patients, return_inverse=True)
    classes = np.zeros(patients.max() + 1, int)
    np.maximum.at(classes, patients, labels)  # a patient with any diseased scan counts as diseased
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    return (np.argsort(order) % count)[patients]


def interval(statistic: Statistic, patients: np.ndarray) -> list[float] | None:
    """The 95% percentile interval when patients are drawn with replacement."""
    return percentiles(np.array([statistic(weights) for weights in draws(patients)]))


def draws(patients: np.ndarray) -> Iterator[np.ndarray]:
    """How often each scan is drawn, in each resample of the patients."""
    _, patients = np.unique(patients, return_inverse=True)
    count, rng = patients.max() + 1, np.random.default_rng(0)
    return (np.bincount(rng.integers(count, size=count), minlength=count)[patients] for _ in range(DRAWS))


def percentiles(values: np.ndarray) -> list[float] | None:
    values = values[~np.isnan(values)]
    return np.percentile(values, [2.5, 97.5]).tolist() if len(values) else None


def patient_shares(selected: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Weights under which each patient's selected scans add up to one."""
    return selected / np.bincount(patients, selected).clip(1)[patients]
