"""Which way a stack of images runs. Its files do not say."""

import numpy as np

from ..scans.scan import Scan
from ..workers import threaded
from .lungs import MOST_GAS_MM2, PIXEL_MM, coarsener, section


def turn_head_first(scan: Scan) -> None:
    """In place, with a note of what was done."""
    if not runs_base_first(scan):
        scan.notes.append("Assumed that the images run head first; the lungs' shape does not say otherwise.")
        return
    scan.reverse()
    scan.notes.append("The lungs' shape shows that the images run from base to apex, so they were reversed.")


def runs_base_first(scan: Scan) -> bool:
    """Lungs lie close to the midline at the apex, and far from it at the base. False when in doubt."""
    count = len(scan)
    if count < 12:
        return False
    half = np.linspace(0, count / 2 - 1, 12).astype(int)
    coarse = coarsener(scan)
    columns = np.array(
        threaded(lambda i: section(coarse(i)).lung.sum(axis=0), np.union1d(half, count - 1 - half)), float
    )
    columns = columns[columns.sum(axis=1) > 0.1 * columns.sum(axis=1).max()]
    if len(columns) < 6 or columns.sum(axis=1).max() * PIXEL_MM**2 < 2 * MOST_GAS_MM2:  # too little lung to tell
        return False
    places = np.arange(columns.shape[1])
    distance = np.abs(places - np.average(places, weights=columns.sum(axis=0)))
    third = len(columns) // 3
    first, last = (np.average(distance, weights=end.sum(axis=0)) for end in (columns[:third], columns[-third:]))
    return bool(first > 1.05 * last)
