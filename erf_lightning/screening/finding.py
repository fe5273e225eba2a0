"""Where the evidence lies, in a sentence: "Opacity in the right lower lung, strongest on image 94"."""

from dataclasses import replace

import numpy as np

from ..anatomy.lungs import PIXEL_MM
from ..evaluation.referral import looks_diseased
from ..sampling.stages import StagedScan
from ..scans.numbering import slice_words
from .maps import PLAIN_FROM
from .policy import Result

ZONES = ("upper", "mid", "lower")  # thirds of the lungs' length, and no lobes
BOTH_SIDES_FROM = 0.25  # of the odds, on the side without the hottest point
MIDLINE_MM = 10  # nearer than this, a point has no side
STRIDE = 4  # pixels; a map is far smoother than that


def strongest(result: Result) -> int:
    """Which of the key slices holds the hottest point or, with no map, spoke most for disease."""
    return int(np.argmax(result.influence if result.evidence is None else result.evidence.max(axis=(1, 2))))


def with_finding(result: Result, stages: StagedScan, whole: bool) -> Result:
    """The finding leads the reason where it is the news. A cleared scan has none. `whole` is said of the lungs."""
    if result.kind == "cleared":
        return result
    probabilities = np.array(list(result.probabilities.values()))
    plain = looks_diseased(probabilities) if len(probabilities) else result.suspicion >= PLAIN_FROM
    sentences = [_finding(result, stages, whole, plain), result.reason]
    return replace(result, reason=" ".join(sentences if plain and not result.airless else sentences[::-1]).strip())


def _finding(result: Result, stages: StagedScan, whole: bool, plain: bool) -> str:
    # A model may have learnt any disease, but the built-in detector knows only opacities.
    if result.opacity is None:
        what = "Signs of disease" if plain else "Weak signs of disease"
    else:
        what = "Opacity" if plain else "Weak signs of opacity"
    if not result.key_slices or not np.any(result.influence):
        return f"{what}; this model cannot say where." if plain else ""
    index = result.key_slices[strongest(result)]
    image = slice_words(stages.read(), index)
    if result.evidence is None:
        return f"{what}, strongest on {image}." if plain else ""

    column, other_side = _across(result.evidence, strongest(result), stages)
    zone = f"{_zone(index, stages)} " if whole else ""
    if abs(column) < MIDLINE_MM:
        return f"{what} near the midline of the {zone}chest, strongest on {image}."
    if stages.read().spacing:
        place = f"the {'right' if column < 0 else 'left'} {zone}lung"
    else:  # an image stack may have been mirrored
        place = f"the {zone}lung on the picture's {'left' if column < 0 else 'right'}"
    if plain and other_side >= BOTH_SIDES_FROM:
        return f"{what} in both lungs, strongest in {place}, on {image}."
    return f"{what} in {place}, strongest on {image}."


def _across(evidence: np.ndarray, key: int, stages: StagedScan) -> tuple[float, float]:
    """The hottest point's millimetres from the midline, to the picture's right; and the other side's share."""
    sections = [found for found, lung in zip(stages.sections, stages.profile.lung, strict=True) if lung]
    left, _, width, _ = np.median([found.body for found in sections or stages.sections], axis=0)
    columns, coarse_columns = evidence.shape[2], stages.sections[0].lung.shape[1]
    places = ((np.arange(columns) + 0.5) / columns * coarse_columns - left - width / 2) * PIXEL_MM
    hottest = float(places[evidence[key].max(axis=0).argmax()])
    odds = np.exp(evidence[:, ::STRIDE, ::STRIDE] - evidence.max()).sum(axis=(0, 1))
    return hottest, float(odds[places[::STRIDE] * hottest < 0].sum() / odds.sum())


def _zone(index: int, stages: StagedScan) -> str:
    """By the chest's length, so that a solid base does not turn the middle into the lower zone."""
    profile, airless = stages.survey
    apex, base = (profile.slices[airless.chest] if airless.chest.any() else profile.slices)[[0, -1]]
    return ZONES[int(np.searchsorted(np.linspace(apex, base, 4)[1:3], index))]
