"""Lung that is missing from the middle of a volume: slices that are blank, repeated, or out of step."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..scans.examined import examined_slices
from ..scans.scan import LUNG_WINDOW, Scan, to_grey
from .lungs import HU_PER_LEVEL, Section

SAMPLES, BLOCK = 64, 4  # points across a slice, and across each block that they are averaged in
BLANK_GREY = 2  # the standard deviation over a slice's blocks; a body gives 50 or more
JUMP_TIMES = 2.2  # the change from one slice to the next, over that around it; anatomy gives about 1.5 at most
JUMP_GREY = 4
CLOSER_TIMES = 1.25  # the same between two slices examined, for those between them to be looked at
ONE_STEP_SHARE = 0.7  # of that change; less in each step is anatomy
WALL_JUMP_HU = 15
NEIGHBOURS = 4  # changes on either side that a change is set against
FROZEN_MM = 12


class Glance(NamedTuple):
    """A few thousand points of each slice examined, and of those between two wherever something seems amiss."""

    blank: np.ndarray  # for each slice, whether it shows nothing
    change: np.ndarray  # from each slice to the next, in grey levels; between two that were seen, from one to the other
    exact: np.ndarray  # for each change, whether both its slices were seen
    flat_rows: np.ndarray  # for each row of points, whether it holds one value in all the slices shown
    flat_columns: np.ndarray


class _Seen:
    """The slices that have been looked at so far."""

    def __init__(self, scan: Scan) -> None:
        self.scan, self.points = scan, dict[int, np.ndarray]()

    def add(self, indices: Iterable[int]) -> None:
        if not (new := sorted({int(i) for i in indices if 0 <= i < len(self.scan)} - self.points.keys())):
            return
        for index, plane in zip(new, self.scan.planes(new), strict=True):
            self.points[index] = cv2.resize(plane, (SAMPLES, SAMPLES), interpolation=cv2.INTER_NEAREST)
        self.slices, side = np.array(sorted(self.points)), SAMPLES // BLOCK
        self.stack = np.stack([self.points[index] for index in self.slices])
        grey = to_grey(self.stack.reshape(-1, SAMPLES), LUNG_WINDOW)
        blocks = cv2.resize(grey, (side, side * len(self.stack)), interpolation=cv2.INTER_AREA).reshape(-1, side**2)
        self.blank = blocks.std(axis=1, dtype=np.float32) < BLANK_GREY
        self.change = np.abs(np.diff(blocks.astype(np.int16), axis=0)).mean(axis=1)


def glance(scan: Scan) -> Glance:
    seen, examined = _Seen(scan), examined_slices(scan)
    seen.add(examined)
    shown = seen.stack[~seen.blank] if seen.blank.any() and not seen.blank.all() else seen.stack
    low, high = shown.min(axis=0), shown.max(axis=0)
    if len(examined) < len(scan):
        _look_closer(seen)
    before = np.searchsorted(seen.slices, np.arange(len(scan)), "right") - 1
    return Glance(
        seen.blank[before],
        seen.change[before[:-1]],
        np.diff(seen.slices)[before[:-1]] == 1,
        low.min(axis=1) == high.max(axis=1),
        low.min(axis=0) == high.max(axis=0),
    )


def _look_closer(seen: _Seen) -> None:
    """Halve each gap beside a blank slice or a run of repeats, or in which one half holds most of a large change."""
    starts, ends, coarse = seen.slices[:-1], seen.slices[1:], seen.change
    large = coarse > np.maximum(CLOSER_TIMES * _nearby(coarse), JUMP_GREY)
    whole = np.repeat(np.where(large, coarse, np.inf), ends - starts)  # for each slice, that of its gap
    seen.add(seen.scan.doubtful)
    while True:
        starts, ends, repeated = seen.slices[:-1], seen.slices[1:], np.pad(seen.change == 0, 1)
        steep = seen.change > ONE_STEP_SHARE * whole[starts]
        edge = seen.blank[:-1] | seen.blank[1:] | (~repeated[1:-1] & (repeated[:-2] | repeated[2:]))
        if not (wanted := (steep | edge) & (ends - starts > 1)).any():
            break
        seen.add((starts + ends)[wanted] // 2)
    seen.add((starts[steep][:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS + 2)).ravel())


def _nearby(change: np.ndarray) -> np.ndarray:
    return np.median(sliding_window_view(np.pad(change, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1), axis=1)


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
    return moves[view.exact[moves] & (change > np.maximum(JUMP_TIMES * _nearby(change), JUMP_GREY))].tolist()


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
