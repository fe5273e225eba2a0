"""A share of scans or of patients, and an interval for it that holds with few events."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Share:
    hits: np.ndarray
    among: np.ndarray | float = 1.0  # each scan's weight; 0 leaves it out

    def __call__(self, weights: np.ndarray) -> float:
        total = (weights * self.among).sum()
        return float((weights * self.among * self.hits).sum() / total) if total else np.nan

    def interval(self, patients: np.ndarray) -> list[float] | None:
        """Clopper and Pearson's 95% interval, as if each patient's scans all went the same way.

        Resampling cannot be used: it never draws the events that a small sample happens to lack.
        """
        from scipy.special import betaincinv

        ones = np.ones(len(patients))
        sizes = np.bincount(patients, ones * self.among)
        if not sizes.any():
            return None
        count = sizes.sum() ** 2 / (sizes**2).sum()  # Kish's effective number of patients
        hits = min(self(ones), 1) * count
        low = betaincinv(hits, count - hits + 1, 0.025) if hits > 0 else 0
        high = betaincinv(hits + 1, count - hits, 0.975) if hits < count else 1
        return [float(low), float(high)]
