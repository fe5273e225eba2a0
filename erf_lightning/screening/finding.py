"""Where the evidence lies, in a sentence: "Opacity in the right lower lung, strongest on image 94"."""

from dataclasses import replace

import numpy as np

from ..anatomy.lungs import PIXEL_MM
from ..cohorts.answers import finding_of
from ..evaluation.referral import looks_diseased
from ..sampling.stages import StagedScan
from ..scans.numbering import slice_through, slice_words
from .maps import PLAIN_FROM
from .policy import Result

ZONES = ("upper", "mid", "lower")  # thirds of the lungs' length, and no lobes
BOTH_SIDES_FROM = 0.25  # of the odds, on the side without the hottest point
MIDLINE_MM = 10  # nearer than this, a point has no side
STRIDE = 4  # pixels; a map is far smoother than that


def strongest(result: Result) -> int:
    """Which of the key slices holds the hottest point or, with no map, spoke most for disease."""
    return int(np.argmax(result.influence if result.evidence is None else result.evidence.max(axis=(1, 2))))


def hottest_point(result: Result) -> tuple[int, int, int]:
    """Its slice, row and column in the scan."""
    assert result.evidence is not None
    key = strongest(result)
    row, column = np.unravel_index(result.evidence[key].argmax(), result.evidence.shape[1:])
    return result.key_slices[key], int(row), int(column)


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
    finding, scan = finding_of(list(result.probabilities)), stages.read()
    what = f"Signs of {finding or 'disease'}" if result.opacity is None else "Opacity"
    if not result.key_slices or not np.any(result.influence):
        return f"{what}; this model cannot say where." if plain else ""
    if result.evidence is None:
        return f"{what}, strongest on {slice_words(scan, result.key_slices[strongest(result)])}." if plain else ""

    if finding and result.suspicion < PLAIN_FROM:  # among several, it would only lead the reader astray
        return ""
    index, row, column = hottest_point(result)
    image, marked = slice_words(scan, slice_through(scan, index, row, column)), slice_words(scan, index)
    if image != marked:
        image += f", which is tilted and crosses the slice marked {marked}"
    offset, other_side = _across(result.evidence, column, stages)
    zone = f"{_zone(index, stages)} " if whole else ""
    if abs(offset) < MIDLINE_MM:
        place = f"near the midline of the {zone}chest"
    elif scan.spacing:
        place = f"in the {'right' if offset < 0 else 'left'} {zone}lung"
    else:  # an image stack may have been mirrored
        place = f"in the {zone}lung on the picture's {'left' if offset < 0 else 'right'}"
    if not plain:
        suspect = f"The most suspect place {f'for {finding} ' if finding else ''}is"
        lead = suspect if result.opacity is None else "Weak signs of opacity, most of all"
        return f"{lead} {place}, on {image}."
    if other_side >= BOTH_SIDES_FROM and abs(offset) >= MIDLINE_MM:
        return f"{what} in both lungs, strongest {place}, on {image}."
    return f"{what} {place}, strongest on {image}."


def _across(evidence: np.ndarray, column: int, stages: StagedScan) -> tuple[float, float]:
    """The column's millimetres from the midline, to the picture's right; and the other side's share of the odds."""
    sections = [found for found, lung in zip(stages.sections, stages.profile.lung, strict=True) if lung]
    left, _, width, _ = np.median([found.body for found in sections or stages.sections], axis=0)
    columns, coarse_columns = evidence.shape[2], stages.sections[0].lung.shape[1]
    places = ((np.arange(columns) + 0.5) / columns * coarse_columns - left - width / 2) * PIXEL_MM
    odds = np.exp(evidence[:, ::STRIDE, ::STRIDE] - evidence.max()).sum(axis=(0, 1))
    return float(places[column]), float(odds[places[::STRIDE] * places[column] < 0].sum() / odds.sum())


def _zone(index: int, stages: StagedScan) -> str:
    """By the chest's length, so that a solid base does not turn the middle into the lower zone."""
    profile, airless = stages.survey
    apex, base = (profile.slices[airless.chest] if airless.chest.any() else profile.slices)[[0, -1]]
    return ZONES[int(np.searchsorted(np.linspace(apex, base, 4)[1:3], index))]
