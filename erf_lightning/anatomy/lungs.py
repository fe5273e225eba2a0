"""Find the body and the aerated lungs in a slice, on a coarse copy of it.

The copy has square pixels of PIXEL_MM, and uint8 levels of 8 Hounsfield units, on which OpenCV is fastest.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ..scans.hounsfield import sparse
from ..scans.scan import LUNG_WINDOW, Scan
from ..workers import threaded

cv2.setNumThreads(0)  # slices are already spread over threads

PIXEL_MM = 2
MOST_PIXELS = 400  # across the coarse copy
HU_PER_LEVEL = 8
ASSUMED_FIELD_MM = 360  # an image stack records no pixel size
AERATED_BELOW_HU = -400
PURE_AIR_HU = -940  # lung holds tissue, so it is denser than the trachea, bowel gas or the room
LEAST_LUNG_MM2 = 100
MOST_GAS_MM2 = 2500  # a larger pocket as dark as air is an emphysematous lung or a pneumothorax
TRACHEA_MM2 = (60, 700)
BLACK = 8  # grey levels up to this are background, allowing for JPEG's ringing
SQUARE = np.ones((3, 3), np.uint8)


class Section(NamedTuple):
    levels: np.ndarray
    lung: np.ndarray  # uint8 mask of aerated lung
    body: tuple[int, int, int, int]  # its box: left, top, width, height
    trachea: bool  # whether a pocket of the trachea's size lies near the body's middle
    solid: np.ndarray  # uint8 mask of the body's tissue
    open_mm: float  # how much of a lung's edge lies on the body's outline, with no wall around it


def level(hu: float) -> float:
    return (hu + 1024) / HU_PER_LEVEL


def coarsener(scan: Scan, body_only: bool = False) -> Callable[[int], np.ndarray]:
    """A function from a slice's index to its coarse copy. `body_only` is as for `grey_to_levels`."""
    shape = np.array(scan.shape[1:])
    extent = shape * (np.array(scan.spacing[1:]) if scan.spacing else ASSUMED_FIELD_MM / shape.max())
    rows, columns = (int(size) for size in (extent / PIXEL_MM).round().clip(4, MOST_PIXELS))
    table, masked = (None, False) if scan.hounsfield else grey_to_levels(scan, body_only)

    def coarse(index: int) -> np.ndarray:
        small = cv2.resize(scan.plane(index), (columns, rows))
        if table is None:
            return cv2.convertScaleAbs(small, alpha=1 / HU_PER_LEVEL, beta=level(0))
        levels = cv2.LUT(small, table)
        if masked:  # put a chest wall where it was blacked out
            outside = cv2.morphologyEx((small <= BLACK).view(np.uint8), cv2.MORPH_OPEN, SQUARE)
            levels[cv2.dilate(outside, SQUARE) > 0] = level(0)
        return levels

    return coarse


def grey_to_levels(scan: Scan, body_only: bool = False) -> tuple[np.ndarray, bool]:
    """A table from grey to levels, and whether all but the lungs is blacked out.

    Windows vary from one export to the next, so the scan's own lung and soft tissue fix the scale. With
    `body_only`, the room around the body has no say in it.
    """
    grey = np.arange(256)
    hu = LUNG_WINDOW[0] + (grey / 255 - 0.5) * LUNG_WINDOW[1]
    rows, columns = (size // 6 for size in scan.shape[1:])
    places = sparse(np.arange(len(scan)))
    planes = scan.planes([*places, *(len(scan) - 1 - places)])  # so that reversing the stack changes nothing
    values = np.concatenate(
        [sparse(plane[rows : -rows or None, columns : -columns or None]).ravel() for plane in planes]
    )
    shown = values[values > BLACK]
    masked = bool(len(shown) < 0.65 * len(values) and (shown > 150).sum() < 0.35 * len(shown))
    split = cv2.threshold(values, 0, 255, cv2.THRESH_OTSU)[0]
    if body_only and not masked and len(inner := _within_body(scan, split)):
        values, split = inner, cv2.threshold(inner, 0, 255, cv2.THRESH_OTSU)[0]
    if not masked and values.min() <= split < values.max():
        lung, tissue = np.median(values[values <= split]), np.median(values[values > split])
        if tissue - lung > 60:  # any less, and the two are fat and muscle
            hu = (grey - tissue) / (tissue - lung) * 830
    return ((hu + 1024) / HU_PER_LEVEL).clip(0, 255).astype(np.uint8), masked


def _within_body(scan: Scan, solid_from: float) -> np.ndarray:
    """Grey values from well inside the largest solid thing in each of a few slices."""
    step, values = max(1, max(scan.shape[1:]) // 128), [np.empty(0, np.uint8)]
    for whole in scan.planes(np.unique(np.linspace(0, len(scan) - 1, 16).round().astype(int))):
        plane = whole[::step, ::step]
        solid = cv2.morphologyEx((plane > solid_from).view(np.uint8), cv2.MORPH_OPEN, SQUARE)
        if pieces := cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            body = cv2.fillConvexPoly(np.zeros_like(solid), cv2.convexHull(max(pieces, key=cv2.contourArea)), 1)
            values.append(plane[cv2.erode(body, SQUARE, iterations=8) > 0])
    return np.concatenate(values)


def section(levels: np.ndarray) -> Section:
    """Lung is air inside the body. The body's convex outline closes a lung that the field of view cuts."""
    dense = (levels > level(AERATED_BELOW_HU)).view(np.uint8)
    solid = cv2.morphologyEx(dense, cv2.MORPH_OPEN, SQUARE)  # without the couch, clothes and vessels
    pieces = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not pieces:
        return Section(levels, np.zeros_like(dense), (0, 0, 0, 0), False, solid, 0)
    areas = [cv2.contourArea(piece) for piece in pieces]
    outline = cv2.convexHull(np.vstack([p for p, a in zip(pieces, areas, strict=True) if a >= max(areas) / 4]))
    left, top, width, height = cv2.boundingRect(outline)
    inside = cv2.fillConvexPoly(np.zeros_like(dense), outline, 1)
    air = cv2.morphologyEx(cv2.subtract(inside, solid), cv2.MORPH_OPEN, SQUARE)
    first_column, first_row, columns, rows = cv2.boundingRect(air)  # measuring pockets takes as long as all the rest
    corner = max(0, first_column - 1), max(0, first_row - 1)
    box = np.s_[corner[1] : first_row + rows + 1, corner[0] : first_column + columns + 1]
    count, labels, boxes, centres = cv2.connectedComponentsWithStats(air := air[box], connectivity=4)
    sizes = boxes[:, cv2.CC_STAT_AREA] * PIXEL_MM**2
    core = cv2.erode(air, SQUARE) > 0  # a pocket's rim is blurred with its wall
    owners = labels[core]
    dark = np.bincount(owners, levels[box][core] < level(PURE_AIR_HU), count) / np.bincount(
        owners, minlength=count
    ).clip(1)
    rim = cv2.polylines(np.zeros_like(dense), [outline], True, 1, 2)[box] > 0
    exposed = np.bincount(labels[rim & (air > 0)], minlength=count) * PIXEL_MM / 2  # mm on the outline
    large, spongy = sizes > MOST_GAS_MM2, dark < 0.5
    # Room air in a hollow of the body lies along the outline; a cut lung only touches it.
    lung = np.where(exposed > 0, large & spongy & (exposed < np.sqrt(sizes)), large | spongy)
    lung &= sizes >= LEAST_LUNG_MM2
    off_centre = np.abs(centres + corner - (left + width / 2, top + height / 2)) * PIXEL_MM
    airway = (exposed == 0) & (sizes > TRACHEA_MM2[0]) & (sizes < TRACHEA_MM2[1]) & (off_centre < (30, 50)).all(axis=1)
    lung &= ~(airway & (off_centre[:, 0] < 20))
    lung[0] = airway[0] = False
    open_mm = float(exposed[1:][(large & spongy)[1:]].max(initial=0))
    mask = np.zeros_like(dense)
    mask[box] = lung.view(np.uint8).take(labels)
    return Section(levels, mask, (left, top, width, height), bool(airway.any()), solid, open_mm)


def lung_masks(images: np.ndarray) -> np.ndarray:
    """Masks for windowed square images: closed over lesions of up to 18 mm, and 4 mm short of the wall."""
    coarse, closing = coarsener(Scan(images)), np.ones((18 // PIXEL_MM,) * 2, np.uint8)

    def mask(index: int) -> np.ndarray:
        lung = cv2.morphologyEx(section(coarse(index)).lung, cv2.MORPH_CLOSE, closing)
        # The wall's edge would outshine any lesion.
        lung = cv2.erode(lung, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
        return cv2.resize(lung, images.shape[1:], interpolation=cv2.INTER_NEAREST_EXACT)

    return np.stack(threaded(mask, range(len(images))))
