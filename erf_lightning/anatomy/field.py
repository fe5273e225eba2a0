"""What the field of view holds: both lungs in a trunk, part of them, or something that is no trunk."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ..scans.scan import Scan
from .gaps import Glance
from .lungs import AERATED_BELOW_HU, MOST_GAS_MM2, PIXEL_MM, Section, coarsener, grey_to_levels, level, section

OPEN_MM = 40  # of a lung's edge that lies on the edge of the picture
ROOM_HU = -970
CUT_CONTACT = 0.6  # of the body's depth, along a side of the picture; a round body only touches it


class ChestShape(NamedTuple):
    """Of the section with the most lung, in millimetres."""

    body_width: float
    body_depth: float
    lung_width: float  # across both
    cut_side: bool  # whether a side of the picture runs through the body
    one_side: bool  # a single lung, which fills a body narrower than it is deep
    hollow: bool  # air where the heart and the spine belong


def sectioner(scan: Scan, view: Glance) -> Callable[[int], Section]:
    """A function from a slice's index to its section, without the bands of one value that pad a volume."""
    coarse, found = coarsener(scan), dict[int, Section]()
    if not scan.hounsfield and grey_to_levels(scan)[1]:  # all but the lungs is blacked out, so that is wall
        view = view._replace(flat_rows=np.zeros(1, bool), flat_columns=np.zeros(1, bool))

    def at(index: int) -> Section:
        if index not in found:
            levels = coarse(index)
            rows, columns = map(_unpadded, (view.flat_rows, view.flat_columns), levels.shape)
            found[index] = section(np.ascontiguousarray(levels[rows, columns]))
        return found[index]

    return at


def _unpadded(flat: np.ndarray, size: int) -> slice:
    """From the first row of points that varies to the last, in pixels of the coarse copy."""
    shown = np.flatnonzero(~flat)
    if len(shown) < len(flat) / 8 or size < 16:
        return slice(None)
    first, last = np.array([shown[0], shown[-1]]) * size // len(flat)
    return slice(first + 1 if flat[0] else 0, last if flat[-1] else size)


def cuts_lung(sections: list[Section]) -> bool:
    """In two sections, unless there is only one: a hollow under a blanket seldom looks like lung twice."""
    return sum(found.open_mm >= OPEN_MM for found in sections) >= min(2, len(sections))


def inside_chest(found: Section) -> bool:
    """Whether lung and tissue fill the field, as in a scan of the heart. No wall then shows the lungs' outline."""
    levels = cv2.blur(found.levels, (3, 3))[found.levels > 0]  # without the padding around a round field
    room, lung, tissue = np.histogram(levels, [0, level(ROOM_HU), level(AERATED_BELOW_HU), 256])[0]
    return bool(lung * PIXEL_MM**2 > 2 * MOST_GAS_MM2 and min(lung, tissue) > 3 * room)


def has_blank_band(view: Glance, found: Section) -> bool:
    """Whether planes of one value run through the lungs, as blank slices do in a coronal or sagittal series."""
    for flat, lung in ((view.flat_rows, found.lung.max(axis=1)), (view.flat_columns, found.lung.max(axis=0))):
        shown, places = np.flatnonzero(~flat), np.flatnonzero(lung)
        if len(shown) and len(places):
            first, last = np.interp(places[[0, -1]], (0, len(lung) - 1), shown[[0, -1]]).round().astype(int)
            if flat[max(first - 1, shown[0]) : min(last + 2, shown[-1])].any():
                return True
    return False


def shape_of(found: Section) -> ChestShape:
    left, _, width, depth = found.body
    lung_left, lung_top, lung_width, lung_depth = cv2.boundingRect(found.lung)
    tissue = found.solid[:, [1, -2]] if found.solid.shape[1] > 2 else found.solid
    box = found.lung[lung_top : lung_top + lung_depth, lung_left : lung_left + lung_width]
    through = min(box[lung_depth // 2].mean(), box[:, lung_width // 2].mean()) if box.size else 0
    # In a patient on their side, the heart and the spine part one lung from the other below it.
    stacked = lung_depth > 3 and box[lung_depth // 3 : -lung_depth // 3].mean(axis=1).min() < 0.25
    cut_side = bool(tissue.sum(axis=0).max() >= CUT_CONTACT * depth)
    centred = abs(lung_left + lung_width / 2 - left - width / 2) < 0.1 * width
    return ChestShape(
        width * PIXEL_MM,
        depth * PIXEL_MM,
        lung_width * PIXEL_MM,
        cut_side,
        one_side=(cut_side or not stacked) and 0.45 * width < lung_width < 1.1 * lung_depth and width < 1.05 * depth,
        hollow=bool(centred and not cut_side and lung_width > 0.6 * width and through > 0.9),
    )
