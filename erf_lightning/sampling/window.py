"""A slice as the networks see it: windowed to 8 bits, and padded with black to a square of the true shape."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..scans.scan import Scan, to_grey
from ..workers import threaded


def placement(shape: Sequence[int], spacing: Sequence[float] | None, size: int) -> tuple[int, int, int, int]:
    """Where in the square a scan's slices lie: top, left, rows and columns."""
    extent = np.multiply(shape[1:], spacing[1:] if spacing else 1)
    rows, columns = (max(1, round(side)) for side in size * extent / extent.max())
    return (size - rows) // 2, (size - columns) // 2, rows, columns


def windowed(scan: Scan, indices: Sequence[int], window: tuple[int, int], size: int) -> np.ndarray:
    """uint8 (len(indices), size, size)."""
    top, left, rows, columns = placement(scan.shape, scan.spacing, size)
    images = np.zeros((len(indices), size, size), np.uint8)

    def fill(place: int) -> None:
        grey = to_grey(scan.plane(indices[place]), window)
        while len(grey) >= 2 * rows and grey.shape[1] >= 2 * columns:  # or bicubic would skip pixels
            grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        resized = cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_CUBIC)
        images[place, top : top + rows, left : left + columns] = resized

    threaded(fill, range(len(indices)))
    return images
