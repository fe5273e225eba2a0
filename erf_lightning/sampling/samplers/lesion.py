"""Pick slices where the lungs look abnormal, while still spanning them. It needs no labels or training."""

import numpy as np

from ...anatomy.profile import Profile
from ..stages import Sample, StagedScan
from .even import even

SPREAD_SHARE = 0.3  # of the picks follow lung area alone
FAINT_MM2 = 100  # an opacity this small is no reason to crowd the picks together
NODULE_HU = 150  # the least contrast that earns a spot a pick of its own


def lesion(scan: StagedScan, budget: int) -> Sample:
    if len(scan) <= budget or not scan.profile.lung.any():
        return even(scan, budget)
    return scan.take(lesion_picks(scan.profile, budget))


def lesion_picks(profile: Profile, budget: int) -> np.ndarray:
    """The most nodule-like spot, and quantiles of a blend of lung area and squared opacity."""
    slices = np.arange(profile.slices[-1] + 1)
    lung, opacity, nodule = (
        np.interp(slices, profile.slices, v) for v in (profile.lung, profile.opacity, profile.nodule)
    )
    apex, base = profile.slices[profile.lung > 0][[0, -1]]
    lung[:apex] = lung[base + 1 :] = 0
    abnormal = opacity**2 + FAINT_MM2**2 * lung / lung.max()
    # What is compact and has lung above and below it is more surely a lesion than a broad haze.
    abnormal *= (lung > 0) * (NODULE_HU**2 + nodule**2)
    weights = SPREAD_SHARE * lung / lung.sum() + (1 - SPREAD_SHARE) * abnormal / abnormal.sum()
    # Lungs with fewer slices than the budget leave the rest to their nearest neighbours.
    weights += 1e-9 / (1 + np.abs(slices - np.average(slices, weights=lung))) ** 2
    picks = _quantiles(weights, budget)
    spot = int(nodule.argmax())
    if nodule[spot] > NODULE_HU:
        picks[np.abs(picks - spot).argmin()] = spot
    return np.sort(picks)


def _quantiles(weights: np.ndarray, count: int) -> np.ndarray:
    """`count` distinct indices at even quantiles: no index may hold more than one pick's worth of weight."""
    full = np.zeros(len(weights), bool)
    while (over := ~full & (weights * (count - full.sum()) >= weights[~full].sum() * (1 - 1e-9))).any():
        full |= over
        if full.sum() >= count:
            return np.flatnonzero(full)[:count]
    rest, left = np.where(full, 0, weights), count - full.sum()
    spread = np.searchsorted(rest.cumsum() / rest.sum(), (np.arange(left) + 0.5) / left)
    return np.concatenate([np.flatnonzero(full), spread])
