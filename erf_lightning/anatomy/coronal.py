"""A view from the front, on which a slice's level can be shown."""

import cv2
import numpy as np

from ..scans.examined import examined_slices, nearest_examined, step_mm
from ..scans.scan import LUNG_WINDOW, Scan, to_grey
from .lungs import ASSUMED_FIELD_MM


def coronal_view(scan: Scan, width: int) -> np.ndarray:
    """uint8, in the lung window and the true shape. Its height is shared evenly among the slices."""
    _, rows, columns = scan.shape
    solid = np.count_nonzero(to_grey(scan.plane(nearest_examined(scan, len(scan) // 2)), LUNG_WINDOW) > 128, axis=1)
    row = round(np.average(np.arange(rows), weights=solid + 1e-6))  # through the middle of the body
    slices = examined_slices(scan)
    lines = to_grey(np.stack([plane[row] for plane in scan.planes(slices)]), LUNG_WINDOW)
    lines = cv2.resize(lines, (width, len(lines)), interpolation=cv2.INTER_AREA)
    across = scan.spacing[2] * columns if scan.spacing else ASSUMED_FIELD_MM
    height = int(np.clip(width * len(scan) * step_mm(scan) / across, 1, 8 * width))
    places = np.interp((np.arange(height) + 0.5) * len(scan) / height - 0.5, slices, np.arange(len(slices)))
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), places.astype(np.float32))
    return cv2.remap(lines, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
