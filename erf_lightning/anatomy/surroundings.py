"""What a scan shows outside its lungs. The audit asks whether this alone gives the label away."""

from typing import NamedTuple

import cv2
import numpy as np

from ..scans.scan import LUNG_WINDOW, Scan, to_grey
from .lungs import PIXEL_MM, coarsener, section

MARGIN_MM = 10
BORDER = 4  # pixels of the coarse copy


class Surroundings(NamedTuple):
    background: list[float]  # the share that is blacked out
    outside: list[float]  # the grey levels and the noise


def surroundings(scan: Scan) -> Surroundings:
    coarse, rows = coarsener(scan), []
    indices, repeats = np.unique(np.linspace(0, len(scan) - 1, 6)[1:-1].round().astype(int), return_counts=True)
    for index in indices:
        found = section(coarse(index))
        left, top, width, height = found.body
        # The middle of the body is hidden too, since a white lung has no outline to find.
        box = (left + width / 2, top + height / 2), (0.75 * width, 0.75 * height), 0
        hidden = cv2.ellipse(np.zeros_like(found.lung), box, 1, -1)
        if found.lung.any():
            cv2.fillConvexPoly(hidden, cv2.convexHull(cv2.findNonZero(found.lung)), 1)
        outside = cv2.dilate(hidden, np.ones((2 * MARGIN_MM // PIXEL_MM + 1,) * 2, np.uint8)) == 0
        outside[0, 0] = True
        grey = cv2.resize(to_grey(scan.plane(index), LUNG_WINDOW), outside.shape[::-1], interpolation=cv2.INTER_NEAREST)
        shown, border = grey[outside], outside.copy()
        border[BORDER:-BORDER, BORDER:-BORDER] = False
        grain = np.abs(cv2.Laplacian(grey, cv2.CV_16S))[outside]
        histogram = np.bincount(shown // 16, minlength=16) / len(shown)
        levels = np.percentile(shown, [5, 25, 50, 75, 95])
        rows.append(
            [
                (shown == shown.min()).mean(),
                *histogram,
                *levels,
                grey[border].mean(),
                grey[border].std(),
                np.median(grain),
            ]
        )
    background, *rest = np.repeat(rows, repeats, axis=0).mean(axis=0).round(4).tolist()
    return Surroundings([background], rest)
