"""What a page shows of a scan: its key slices on one sheet, the evidence on a second, and a coronal view."""

from dataclasses import dataclass, field
from io import BytesIO
from typing import TypedDict

import cv2
import numpy as np
from PIL import Image

from ..anatomy.chest import LEAST_SLICES
from ..anatomy.coronal import coronal_view
from ..scans.scan import LUNG_WINDOW, Scan, to_grey
from .finding import hottest_point, strongest
from .maps import HEAT_RGB, MOST_COVER, heat
from .policy import Result

MOST_SHOWN, COLUMNS = 16, 4
MOST_PIXELS = 2048  # across a slice
MAP_PIXELS, CORONAL_PIXELS = 96, 360  # a map has far fewer patches than this
SUFFIXES = {"sheet": ".jpg", "map": "-map.png", "coronal": "-coronal.jpg"}


class Caption(TypedDict):
    slice: int | None  # None for a blend of slices
    share: float | None  # of the influence of all


@dataclass(frozen=True)
class Pictures:
    captions: list[Caption] = field(default_factory=list)
    columns: int = 0  # of the sheet
    aspect: float = 1  # a slice's width over its height, in the patient
    first: int = 0  # the slice to show first, among the captions
    spot: tuple[float, float] = (0.5, 0.5)  # its hottest point, as shares of its width and height
    further: list[tuple[int, tuple[float, float]]] = field(default_factory=list)  # both, for each further finding
    files: dict[str, bytes] = field(default_factory=dict)  # by the keys of SUFFIXES, and by `map_name`


def pictures_of(result: Result, scan: Scan, images: np.ndarray) -> Pictures:
    """`images` are the sample's. They are shown only if they are blends, which the scan does not hold."""
    shown = most_telling(result, len(images), MOST_SHOWN)
    columns, files, aspect = min(COLUMNS, len(shown)), {}, 1.0
    if result.key_slices:
        planes = [to_grey(scan.plane(result.key_slices[i]), LUNG_WINDOW) for i in shown]
        height, width = np.multiply(scan.shape[1:], scan.spacing[1:] if scan.spacing else 1)
        aspect = round(float(width / height), 4)
    else:
        planes = list(images[shown])
    files["sheet"] = jpeg(sheet([_within_limit(plane) for plane in planes], columns))
    views = []
    for place, own in enumerate(result.by_urgency.values() or [result]):
        spot = Pictures.spot
        if own.evidence is not None:
            _, row, column = hottest_point(own)
            spot = round(column / scan.shape[2], 3), round(row / scan.shape[1], 3)
            small = np.stack([cv2.resize(plane, (MAP_PIXELS,) * 2) for plane in own.evidence])
            files[map_name(place)] = _overlay(sheet(list(heat(small, own.suspicion)[shown]), columns))
        views.append((int(np.abs(shown - strongest(own)).argmin()) if own.influence else 0, spot))
    if len(scan) >= LEAST_SLICES:
        files["coronal"] = jpeg(coronal_view(scan, CORONAL_PIXELS))
    return Pictures(captions_of(result, shown), columns, aspect, *views[0], views[1:], files)


def map_name(place: int) -> str:
    """Among a scan's findings by urgency."""
    return f"map-{place + 1}" if place else "map"


def most_telling(result: Result, count: int, most: int) -> np.ndarray:
    """Of the sample's `count` images, those that counted most, in order. The strongest is always one."""
    weights = np.abs(result.influence)
    if not weights.any():
        return np.unique(np.linspace(0, count - 1, most).round().astype(int))
    weights[[strongest(own) for own in result.findings.values() if own.kind != "cleared"]] = 2 * weights.max()
    weights[strongest(result)] = np.inf
    return np.sort(np.argsort(-weights, kind="stable")[:most])


def captions_of(result: Result, shown: np.ndarray) -> list[Caption]:
    total = float(np.abs(result.influence).sum())
    return [
        {
            "slice": result.key_slices[i] if result.key_slices else None,
            "share": round(result.influence[i] / total, 3) if total else None,
        }
        for i in shown
    ]


def sheet(planes: list[np.ndarray], columns: int) -> np.ndarray:
    """Row by row, with black after the last."""
    planes = planes + [np.zeros_like(planes[0])] * (-len(planes) % columns)
    return np.vstack([np.hstack(planes[first : first + columns]) for first in range(0, len(planes), columns)])


def jpeg(image: np.ndarray) -> bytes:
    """Grey, or BGR."""
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _within_limit(plane: np.ndarray) -> np.ndarray:
    if max(plane.shape) <= MOST_PIXELS:
        return plane
    return cv2.resize(plane, np.minimum(plane.shape[::-1], MOST_PIXELS).tolist(), interpolation=cv2.INTER_AREA)


def _overlay(strength: np.ndarray) -> bytes:
    """A PNG of one colour, whose palette holds the steps of its opacity."""
    image = Image.fromarray((255 * MOST_COVER * strength).round().astype(np.uint8))
    image.putpalette([value for alpha in range(256) for value in (*HEAT_RGB, alpha)], "RGBA")
    image.save(file := BytesIO(), "png")
    return file.getvalue()
