"""A slice as the evidence model sees it: the chest alone, on one grey scale for every scanner and window."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ..scans.scan import Scan
from .lungs import HU_PER_LEVEL, PIXEL_MM, SQUARE, Section, coarsener, grey_to_levels, level, section

LUNG_GREY, SOLID_GREY = 45, 225
SOLID_FROM = 0.9  # of the way from lung to muscle; fat, fluid and bone then look alike, and so do scanners
LUNG_PERCENTILE = 20
USUAL_LUNG_HU = -880
LUNG_RANGE_HU = (-930, -780)  # a lung beyond these stays dark or hazy, since that is disease
CORE_SHARE = 0.65  # of the body's width and depth: always in view, as a lung without air has no outline
FLUID_MM = 30  # behind the aerated lungs, where fluid settles
WALL_MM = 28  # under the skin, which is never taken for the inside of the chest unless it holds lung
LEAST_PIXELS = 20


class Crop(NamedTuple):
    image: np.ndarray  # uint8; all outside the chest is SOLID_GREY
    chest: np.ndarray  # uint8 masks of the same shape
    lung: np.ndarray
    box: list[float]  # where it lies, as shares of the slice: top, bottom, left and right


def cropper(scan: Scan, shape: tuple[int, int]) -> Callable[[int], Crop]:
    """A function from a slice's index to its crop, of `shape` rows and columns."""
    coarse, usual = coarsener(scan, body_only=True), (float(USUAL_LUNG_HU), 0.0)
    table, masked = (None, False) if scan.hounsfield else grey_to_levels(scan, body_only=True)
    if table is not None:
        usual = tuple(np.interp([level(hu) for hu in usual], table, np.arange(256)))  # type: ignore[assignment]

    def crop(index: int) -> Crop:
        plane, found = scan.plane(index), section(coarse(index))
        small = cv2.resize(plane, found.lung.shape[::-1], interpolation=cv2.INTER_AREA)
        lung, tissue = _greys(small, found) or usual
        if scan.hounsfield:
            lung, tissue = float(np.clip(lung, *LUNG_RANGE_HU)), 0
        elif masked:
            lung, tissue = lung, usual[1]
        else:  # again, on a scale that owes nothing to what lies outside the chest
            hu = (small.astype(np.float32) - tissue) / (tissue - lung) * -USUAL_LUNG_HU
            found = section((hu / HU_PER_LEVEL + level(0)).clip(0, 255).astype(np.uint8))
            lung, tissue = _greys(small, found) or usual
        chest = _chest(found)
        left, top, width, height = cv2.boundingRect(chest)
        rows, columns = (
            np.array([[top, top + height], [left, left + width]]).T * np.divide(plane.shape, chest.shape)
        ).T
        (first_row, end_row), (first_column, end_column) = (_whole(span) for span in (rows, columns))
        part = _resized(plane[first_row:end_row, first_column:end_column], shape)
        grey = LUNG_GREY + (part - lung) * ((SOLID_GREY - LUNG_GREY) / (SOLID_FROM * max(tissue - lung, 1)))
        inside, aerated, wall = (
            cv2.resize(mask[top : top + height, left : left + width].astype(np.float32), shape[::-1])
            for mask in (chest, found.lung, found.solid)
        )
        shown = inside * (1 - wall) if masked else inside  # there, the wall was blacked out
        image = (grey.clip(0, SOLID_GREY) * shown + SOLID_GREY * (1 - shown)).round().astype(np.uint8)
        box = np.divide([first_row, end_row, first_column, end_column], np.repeat(plane.shape, 2))
        return Crop(image, (inside > 0.5).view(np.uint8), (aerated > 0.5).view(np.uint8), box.tolist())

    return crop


def _greys(small: np.ndarray, found: Section) -> tuple[float, float] | None:
    """The values of clear lung, and of the tissue around it. None where there is too little of either."""
    around = cv2.min(cv2.dilate(found.lung, np.ones((13, 13), np.uint8)), cv2.erode(found.solid, SQUARE))
    lung, tissue = small[cv2.erode(found.lung, SQUARE) > 0], small[around > 0]
    if min(len(lung), len(tissue)) < LEAST_PIXELS:
        return None
    clear = float(np.percentile(lung, LUNG_PERCENTILE))
    return clear, max(float(np.median(tissue)), clear + 20)


def _chest(found: Section) -> np.ndarray:
    """A mask of where lung is or could be: the lungs, their mirror image, the space behind, and all between."""
    left, top, width, depth = found.body
    chest = np.zeros_like(found.lung)
    if not width:
        return chest + 1
    cv2.ellipse(chest, ((left + width / 2, top + depth / 2), (CORE_SHARE * width, CORE_SHARE * depth), 0), 1, -1)
    if not found.lung.any():
        return chest
    lungs = _hull(found.lung)
    both = np.vstack([lungs, lungs * [-1, 1] + [2 * left + width - 1, 0]])
    chest |= _filled(chest, np.vstack([both, np.add(both, [0, FLUID_MM // PIXEL_MM])]))
    body = _filled(chest, _hull(found.solid[top : top + depth, left : left + width]) + np.array([left, top]))
    chest &= cv2.distanceTransform(np.pad(body, 1), cv2.DIST_L2, 3)[1:-1, 1:-1] > WALL_MM / PIXEL_MM
    return _filled(chest, _hull(chest | cv2.dilate(_filled(chest, lungs), SQUARE)))


def _hull(mask: np.ndarray) -> np.ndarray:
    """(points, 2), each as column and row."""
    edges = cv2.findContours(np.ascontiguousarray(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.convexHull(np.vstack(edges))[:, 0]


def _filled(like: np.ndarray, points: np.ndarray) -> np.ndarray:
    return cv2.fillConvexPoly(np.zeros_like(like), cv2.convexHull(points.astype(np.int32)), 1)


def _whole(span: np.ndarray) -> tuple[int, int]:
    """Pixel bounds, at least one apart."""
    first = min(round(span[0]), int(span[1] - 1e-6))
    return first, max(round(span[1]), first + 1)


def _resized(part: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    shrinks = part.shape[0] > shape[0] and part.shape[1] > shape[1]
    return cv2.resize(
        part.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )
