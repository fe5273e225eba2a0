"""Lung that is missing from the middle of a volume: slices that are blank, repeated, or out of step."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..scans.scan import LUNG_WINDOW, Scan, to_grey
from .lungs import HU_PER_LEVEL, Section

SAMPLES, BLOCK = 64, 4  # points across a slice, and across each block that they are averaged in
BLANK_GREY = 2  # the standard deviation over a slice's blocks; a body gives 50 or more
JUMP_TIMES = 2.2  # the change from one slice to the next, over that around it; anatomy gives about 1.5 at most
JUMP_GREY = 4
WALL_JUMP_HU = 15
NEIGHBOURS = 4  # changes on either side that a change is set against
FROZEN_MM = 12


class Glance(NamedTuple):
    """A few thousand points of every slice."""

    blank: np.ndarray  # for each slice, whether it shows nothing
    change: np.ndarray  # from each slice to the next, in grey levels
    flat_rows: np.ndarray  # for each row of points, whether it holds one value in all the slices shown
    flat_columns: np.ndarray


def glance(scan: Scan) -> Glance:
    side = SAMPLES // BLOCK
    points = np.stack([cv2.resize(p, (SAMPLES, SAMPLES), interpolation=cv2.INTER_NEAREST) for p in scan.voxels])
    grey = to_grey(points.reshape(-1, SAMPLES), LUNG_WINDOW)
    blocks = cv2.resize(grey, (side, side * len(points)), interpolation=cv2.INTER_AREA).reshape(len(points), -1)
    blank = blocks.std(axis=1, dtype=np.float32) < BLANK_GREY
    shown = points[~blank] if blank.any() and not blank.all() else points
    low, high = shown.min(axis=0), shown.max(axis=0)
    return Glance(
        blank,
        np.abs(np.diff(blocks.astype(np.int16), axis=0)).mean(axis=1),
        low.min(axis=1) == high.max(axis=1),
        low.min(axis=0) == high.max(axis=0),
    )


def runs(flags: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each unbroken run of true flags."""
    edges = np.flatnonzero(np.diff(flags.astype(int), prepend=0, append=0))
    return [(int(start), int(stop) - 1) for start, stop in edges.reshape(-1, 2)]


def frozen_runs(view: Glance, step_mm: float) -> list[tuple[int, int]]:
    """Where one slice is repeated in place of others. A volume resampled to thinner slices repeats them all."""
    moves = np.flatnonzero(view.change > 0)
    usual = float(np.median(np.diff(moves))) if len(moves) > 1 else 1
    repeats = [(first, last + 1) for first, last in runs((view.change == 0) & ~view.blank[1:])]
    return [(first, last) for first, last in repeats if last - first > max(2 * usual, FROZEN_MM / step_mm)]


def jumps(view: Glance) -> list[int]:
    """Each slice after which the picture changes far more than it does nearby."""
    moves = np.flatnonzero((view.change > 0) & ~view.blank[1:] & ~view.blank[:-1])
    if len(moves) <= 2 * NEIGHBOURS:
        return []
    change = view.change[moves]
    nearby = np.median(sliding_window_view(np.pad(change, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1), axis=1)
    return moves[change > np.maximum(JUMP_TIMES * nearby, JUMP_GREY)].tolist()


def wall_jumps(at: Callable[[int], Section], index: int, count: int) -> bool:
    """Whether the body around the lungs jumps too. Where lung turns solid, it does not."""
    lung = at(index).lung | at(index + 1).lung
    inside = cv2.fillConvexPoly(np.zeros_like(lung), cv2.convexHull(cv2.findNonZero(lung)), 1)
    outside = cv2.dilate(inside, np.ones((7, 7), np.uint8)) == 0

    def change(first: int) -> float:
        before, after = (cv2.blur(at(i).levels, (3, 3)) for i in (first, first + 1))
        return float(cv2.absdiff(before, after)[outside].sum() / max(1, outside.sum())) * HU_PER_LEVEL

    beside = min(change(first) for first in (index - 1, index + 1) if 0 <= first < count - 1)
    return change(index) > max(2 * beside, WALL_JUMP_HU)
