"""Key slices, small enough for a page that shows a thousand scans."""

from typing import TypedDict

import cv2
import numpy as np

from ..sampling.window import placement
from ..scans.scan import Scan
from .policy import Result

SIDE = 160
MOST_SHOWN = 8
HEAT_BGR, MOST_COVER = np.array([0, 90, 255]), 0.7
FULL_HEAT_FROM = 0.3  # of opacity, or of the probability of disease


class Caption(TypedDict):
    slice: int | None  # None for a blend of slices
    share: float | None  # of the influence of all


def thumbnails(result: Result, images: np.ndarray, heat: np.ndarray | None = None) -> tuple[bytes, list[Caption]]:
    """One JPEG of the images side by side, and a caption for each. Of many, those that counted most."""
    weights = np.abs(result.influence)
    if weights.any():
        shown = np.sort(np.argsort(-weights, kind="stable")[:MOST_SHOWN])
    else:
        shown = np.unique(np.linspace(0, len(images) - 1, MOST_SHOWN).round().astype(int))
    strip = np.hstack([cv2.resize(images[i], (SIDE, SIDE), interpolation=cv2.INTER_AREA) for i in shown])
    if heat is not None:
        cover = MOST_COVER * np.hstack(list(heat[shown]))[..., None]
        strip = (strip[..., None] * (1 - cover) + HEAT_BGR * cover).astype(np.uint8)
    captions: list[Caption] = [
        {
            "slice": result.key_slices[i] if result.key_slices else None,
            "share": round(result.influence[i] / float(weights.sum()), 3) if weights.any() else None,
        }
        for i in shown
    ]
    return cv2.imencode(".jpg", strip, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes(), captions


def heat_of(result: Result, scan: Scan) -> np.ndarray | None:
    """The evidence as the thumbnails lie, from 0 to 1: odds against the hottest point's, fainter if all looks well."""
    if result.evidence is None:
        return None
    top, left, rows, columns = placement(scan.shape, scan.spacing, SIDE)
    small = np.stack([cv2.resize(plane, (columns, rows)) for plane in result.evidence])
    heat = np.zeros((len(small), SIDE, SIDE), np.float32)
    odds = np.exp((small - small.max()) / 2) - np.exp((small.min() - small.max()) / 2)
    heat[:, top : top + rows, left : left + columns] = odds * min(1, result.suspicion / FULL_HEAT_FROM)
    return heat
