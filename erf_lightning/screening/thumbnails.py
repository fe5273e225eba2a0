"""Key slices, small enough for a page that shows a thousand scans."""

from typing import TypedDict

import cv2
import numpy as np

from .policy import Result

SIDE = 160
MOST_SHOWN = 8


class Caption(TypedDict):
    slice: int | None  # None for a blend of slices
    share: float | None  # of the influence of all


def thumbnails(result: Result, images: np.ndarray) -> tuple[bytes, list[Caption]]:
    """One JPEG of the images side by side, and a caption for each. Of many, those that counted most."""
    weights = np.abs(result.influence)
    if weights.any():
        shown = np.sort(np.argsort(-weights, kind="stable")[:MOST_SHOWN])
    else:
        shown = np.unique(np.linspace(0, len(images) - 1, MOST_SHOWN).round().astype(int))
    strip = np.hstack([cv2.resize(images[i], (SIDE, SIDE), interpolation=cv2.INTER_AREA) for i in shown])
    captions: list[Caption] = [
        {
            "slice": result.key_slices[i] if result.key_slices else None,
            "share": round(result.influence[i] / float(weights.sum()), 3) if weights.any() else None,
        }
        for i in shown
    ]
    return cv2.imencode(".jpg", strip, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes(), captions
