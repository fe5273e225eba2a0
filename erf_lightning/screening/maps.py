"""From the scores of a crop's patches to a map over its slice."""

import cv2
import numpy as np

from ..sampling.table import Output

EDGE = 0.5  # a patch with less chest than this is drawn weaker, as it counts for less
PLAIN_FROM = 0.3  # of opacity, or of the probability of disease; below it, the evidence is called and drawn weak
HEAT_RGB, MOST_COVER = (255, 90, 0), 0.6


def evidence_maps(scores: np.ndarray, patches: Output, shape: tuple[int, ...]) -> np.ndarray:
    """float32 (slices, *shape). What the model did not see has the lowest value of what it did."""
    assert patches.boxes
    shares = patches.array[..., 0].astype(np.float32)
    floor = scores[shares > 0].min()
    weighted = np.maximum(scores + np.log((shares / EDGE).clip(1e-30, 1)), floor)
    maps = np.full((len(scores), *shape), floor, np.float32)
    for plane, grid, box in zip(maps, weighted, patches.boxes, strict=True):
        top, bottom, left, right = np.multiply(box, np.repeat(shape, 2)).round().astype(int)
        if (part := plane[top:bottom, left:right]).size:
            part[:] = cv2.resize(grid, part.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(floor)
    return maps


def overlaid(grey: np.ndarray, strength: np.ndarray | None) -> np.ndarray:
    """uint8 RGB, with the `heat` over it."""
    cover = MOST_COVER * (np.zeros_like(grey) if strength is None else strength)[..., None]
    return (grey[..., None] * (1 - cover) + np.array(HEAT_RGB, np.float32) * cover).round().astype(np.uint8)


def heat(evidence: np.ndarray, suspicion: float) -> np.ndarray:
    """The evidence as every picture and export shows it, from 0 to 1.

    It is the root of the odds against the hottest point's, and fainter in a scan that looks well.
    """
    odds = np.exp((evidence - evidence.max()) / 2)
    return (odds - odds.min()) * np.float32(min(1, suspicion / PLAIN_FROM))
