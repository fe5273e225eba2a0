"""The lung profile: for slices along a scan, how much lung each shows and how abnormal it looks."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from ..scans.examined import examined_slices, step_mm, stride
from ..scans.scan import Scan
from ..workers import threaded
from .gaps import runs
from .lungs import HU_PER_LEVEL, PIXEL_MM, SQUARE, Section, coarsener, level, section

LUNG_END_SHARE = 0.05  # of the largest section; the lungs end where less is left
HEALTHY_AT_MOST_HU = -750
HAZE_HU = (120, 400)  # above the scan's own lung: where an opacity starts to count, and counts in full
HILUM_MM = (45, 85)  # from the middle of the chest: the hilum, and the lobar vessels that are as wide as lesions
NODULE_REACH_MM = 14  # a nodule has lung this far above and below it, and a vessel has not
BONE_HU = 200


class Profile(NamedTuple):
    """One value for each slice examined."""

    slices: np.ndarray  # its index in the scan
    lung: np.ndarray  # aerated area in mm2; 0 outside the run of slices that holds the lungs
    opacity: np.ndarray  # mm2 of ground glass, consolidation and mass
    nodule: np.ndarray  # contrast of the most nodule-like spot, in Hounsfield units
    width: np.ndarray  # of the body, in mm
    airway: np.ndarray  # 1 where a trachea shows
    sternum: np.ndarray  # 1 where bone lies at the front of the midline

    @classmethod
    def from_array(cls, rows: np.ndarray) -> "Profile":
        return cls(rows[0].astype(int), *rows[1:])


def lung_sections(scan: Scan, body_only: bool = False) -> list[Section]:
    """Of the slices examined, without the pockets of air that do not continue the lungs."""
    coarse = coarsener(scan, body_only)
    sections = threaded(lambda index: section(coarse(index)), examined_slices(scan))
    _follow_lungs([s.lung for s in sections])
    return sections


def lung_profile(scan: Scan, sections: list[Section] | None = None) -> Profile:
    slices, sections = examined_slices(scan), sections or lung_sections(scan)
    areas = np.array([cv2.countNonZero(s.lung) for s in sections]) * PIXEL_MM**2
    run = longest_run(areas > LUNG_END_SHARE * areas.max(), areas)
    lung, opacity, nodule = np.zeros((3, len(slices)))
    if areas.any():
        lung[run] = areas[run]
        opacity[run], nodule[run] = _lesions(sections[run], stride(scan) * step_mm(scan))
    width, airway, sternum = np.array([(s.body[2] * PIXEL_MM, s.trachea, _sternum(s)) for s in sections]).T
    return Profile(slices, lung, opacity, nodule, width, airway, sternum)


def longest_run(flags: np.ndarray, weights: np.ndarray | None = None) -> slice:
    """The unbroken run of true flags with the greatest total weight."""
    found = [slice(first, last + 1) for first, last in runs(flags)]
    return max(found, key=lambda run: (flags if weights is None else weights)[run].sum(), default=slice(0, 0))


def _follow_lungs(masks: list[np.ndarray]) -> None:
    """Erase pockets that do not continue the lungs, such as bowel gas."""
    widest = int(np.argmax([cv2.countNonZero(mask) for mask in masks]))

    def follow(run: list[np.ndarray]) -> None:
        for before, mask in pairwise(run):
            count, labels = cv2.connectedComponents(mask, connectivity=4)
            inside = mask > 0
            owners = labels[inside].astype(np.intp)
            joined = np.bincount(owners, before[inside], count) >= 0.2 * np.bincount(owners, minlength=count)
            if not joined.all():
                mask[inside] = joined[owners]

    threaded(follow, [masks[widest:], masks[widest::-1]])


def _sternum(section: Section) -> bool:
    left, top, width, height = section.body
    middle, reach = left + width // 2, 20 // PIXEL_MM
    front = section.levels[top : top + height // 3, max(0, middle - reach) : middle + reach]
    return bool(np.count_nonzero(front > level(BONE_HU)) * PIXEL_MM**2 > 20)


def _lesions(sections: list[Section], step: float) -> np.ndarray:
    """(2, slices): opacity and nodule, for the slices that hold the lungs."""
    lungs = np.stack([s.lung for s in sections])
    left, top, width, height = cv2.boundingRect(lungs.max(axis=0))
    box = np.s_[max(0, top - 2) : top + height + 2, max(0, left - 2) : left + width + 2]
    lungs, levels = lungs[:, *box].copy(), np.stack([s.levels[box] for s in sections])
    # An opening removes what is narrower than 6 mm: most vessels, and noise.
    smooth = np.stack([cv2.morphologyEx(plane, cv2.MORPH_OPEN, SQUARE) for plane in levels])
    healthy = min(float(np.median(smooth[:, ::2, ::2][lungs[:, ::2, ::2] > 0])), level(HEALTHY_AT_MOST_HU))
    haze = np.interp((np.arange(256) - healthy) * HU_PER_LEVEL, HAZE_HU, (0, 255)).astype(np.uint8)
    body_left, _, body_width, _ = np.median([s.body for s in sections], axis=0)
    middle = int(np.clip(body_left + body_width / 2 - box[1].start, 1, lungs.shape[2] - 1))
    rows, columns = np.ogrid[: lungs.shape[1], : lungs.shape[2]]
    # The mediastinum is twice as deep as it is wide.
    radius = np.hypot(columns - middle, (rows - 0.45 * lungs.shape[1]) / 2) * PIXEL_MM
    outer = np.interp(radius, HILUM_MM, (0, 255)).astype(np.uint8)
    lower = lungs.copy()  # where lung lies in this slice or any below it
    for index in range(len(lower) - 2, -1, -1):
        lower[index] |= lower[index + 1]
    front = lungs.shape[1] * 3 // 4  # the heart and the aorta reach this far back
    reach = max(1, round(NODULE_REACH_MM / step))

    def measure(index: int) -> tuple[float, float]:
        # A mass against the chest wall lies within the lung's convex outline. So does the diaphragm, but
        # no lung lies below it, and so does the heart, but no lung lies between it and the midline.
        outline = np.zeros_like(outer)
        for side in (np.s_[:middle], np.s_[middle:]):
            edges = cv2.findContours(
                lungs[index, :, side], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(side.start or 0, 0)
            )[0]
            if edges:
                cv2.fillConvexPoly(outline, cv2.convexHull(np.vstack(edges)), 1)
        outline[:front, middle:] &= np.maximum.accumulate(lungs[index, :front, middle:], axis=1)
        outline[:front, middle - 1 :: -1] &= np.maximum.accumulate(lungs[index, :front, middle - 1 :: -1], axis=1)
        field = cv2.erode(outline & lower[index], SQUARE)
        dense = cv2.morphologyEx(cv2.LUT(smooth[index], haze) * field, cv2.MORPH_OPEN, SQUARE)
        opacity = cv2.sumElems(cv2.multiply(dense, outer, scale=1 / 255))[0] / 255 * PIXEL_MM**2
        around = cv2.max(smooth[max(index - reach, 0)], smooth[min(index + reach, len(smooth) - 1)])
        spots = cv2.min(
            cv2.subtract(smooth[index], cv2.dilate(around, SQUARE)),
            cv2.morphologyEx(smooth[index], cv2.MORPH_TOPHAT, np.ones((15, 15), np.uint8)),
        )
        spots = cv2.blur(cv2.multiply(spots * field, outer, scale=1 / 255), (5, 5))
        return opacity, float(spots.max()) * HU_PER_LEVEL

    return np.array(threaded(measure, range(len(sections)))).T
