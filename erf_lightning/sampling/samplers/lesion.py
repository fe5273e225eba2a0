"""Pick slices where the lungs look abnormal, while still spanning them. It needs no labels or training."""

from itertools import pairwise
from math import ceil

import numpy as np

from ...anatomy.airless import Airless
from ...anatomy.profile import Profile
from ..stages import Sample, StagedScan
from .even import even

SPREAD_SHARE = 0.1  # of the picks follow lung area alone
FAINT_MM2 = 100  # an opacity this small is no reason to crowd the picks together
NODULE_HU = 150  # the least contrast that earns a spot a pick of its own
AIRLESS_WEIGHT = 0.5  # against opacity, which is seen and not inferred
WIDEST_GAP = 1 / 3  # of the lungs' length; no stretch so long goes without a pick


def lesion(scan: StagedScan, budget: int) -> Sample:
    if len(scan) <= budget:
        return even(scan, budget)
    profile, airless = scan.survey
    return scan.take(lesion_picks(profile, airless, budget)) if airless.chest.any() else even(scan, budget)


def lesion_picks(profile: Profile, airless: Airless, budget: int) -> np.ndarray:
    """The most nodule-like spot, quantiles of a blend of lung area and squared opacity, and what closes the gaps."""
    slices = np.arange(profile.slices[-1] + 1)
    lung, opacity, nodule, missing = (
        np.interp(slices, profile.slices, v) for v in (profile.lung, profile.opacity, profile.nodule, airless.area)
    )
    apex, base = profile.slices[airless.chest][[0, -1]]
    lung = (lung + missing + 1) * (slices >= apex) * (slices <= base)
    abnormal = (opacity + AIRLESS_WEIGHT * missing) ** 2 + FAINT_MM2**2 * lung / lung.max()
    # What is compact and has lung above and below it is more surely a lesion than a broad haze.
    abnormal *= (lung > 0) * (NODULE_HU**2 + nodule**2)
    weights = SPREAD_SHARE * lung / lung.sum() + (1 - SPREAD_SHARE) * abnormal / abnormal.sum()
    # Lungs with fewer slices than the budget leave the rest to their nearest neighbours.
    weights += 1e-9 / (1 + np.abs(slices - np.average(slices, weights=lung))) ** 2
    spot, longest = int(nodule.argmax()), max(0, ceil(WIDEST_GAP * (base - apex + 1)) - 1)
    picks = _quantiles(weights, budget)
    if nodule[spot] > NODULE_HU:
        picks[np.abs(picks - spot).argmin()], weights[spot] = spot, weights.max() * 1.01
    picks = picks[np.argsort(-weights[picks], kind="stable")]
    for count in range(budget, 0, -1):  # the lightest give way to those that close the gaps
        fillers = _fillers(picks[:count], apex, base, longest, weights)
        if count + len(fillers) <= budget:
            return np.sort(list(dict.fromkeys([*picks[:count], *fillers, *picks]))[:budget])
    # Too few picks to span the lungs and to follow the opacities too. From three up, spanning comes first.
    return np.sort(_quantiles((lung > 0) + 1e-9 * weights, budget) if budget * WIDEST_GAP >= 1 else picks)


def _fillers(picks: np.ndarray, apex: int, base: int, longest: int, weights: np.ndarray) -> list[int]:
    """The fewest further picks that leave no run of over `longest` slices, each the weightiest that will do."""
    found = []
    for before, after in pairwise([apex - 1, *np.sort(picks[(picks >= apex) & (picks <= base)]), base + 1]):
        while needed := (after - before - 1) // (longest + 1):
            first = max(before + 1, after - needed * (longest + 1))
            before = first + int(weights[first : before + longest + 2].argmax())
            found.append(before)
    return found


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
