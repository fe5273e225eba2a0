"""What a viewer calls each slice. ERF's own indices, which count from 0 at the head, mean nothing there."""

import numpy as np

from .scan import Scan


def image_names(scan: Scan) -> list[str]:
    """Each slice's number, or its file's name where numbers are missing or repeat. Empty if no image is a slice.

    A multi-frame file's frames count from 1. Where there are several such files, `3:17` is frame 17 of image 3.
    """
    images = scan.source_images
    if any(image.frame for image in images):
        files = {(image.file, image.uid) for image in images}
        if len(files) == 1:
            return [str(image.frame + 1) for image in images]
        numbered = len({image.number for image in images} - {None}) == len(files)
        return [f"{image.number if numbered else image.file}:{image.frame + 1}" for image in images]
    numbered = len({image.number for image in images} - {None}) == len(set(images))
    return [str(image.number) if numbered else image.file for image in images]


def positions(scan: Scan) -> list[float]:
    """Each slice's millimetres towards the head: its image's, or else those of its middle. Empty for image stacks."""
    if scan.affine is None:
        return []
    recorded = [image.position for image in scan.source_images if image.position is not None]
    return [round(float(value), 2) + 0.0 for value in recorded or middles(scan)[:, 2]]


def middles(scan: Scan) -> np.ndarray:
    """(slices, 3): the middle of each, in patient space."""
    assert scan.affine is not None
    _, rows, columns = scan.shape
    return np.array([(index, (rows - 1) / 2, (columns - 1) / 2, 1) for index in range(len(scan))]) @ scan.affine[:3].T


def slice_through(scan: Scan, index: int, row: int, column: int) -> int:
    """The slice whose source image passes through this voxel. Only in a scan that was set upright is it another."""
    if scan.affine is None or scan.source_grid is None or not scan.source_images:
        return index
    to_source = np.linalg.inv(scan.source_grid.affine[:3, :3])
    offsets = (middles(scan) - scan.affine[:3] @ [index, row, column, 1]) @ to_source.T
    return int(np.abs(offsets[:, np.ptp(offsets, axis=0).argmax()]).argmin())


def slice_words(scan: Scan, *indices: int, joint: str = "to") -> str:
    """For a sentence: "image 43", or "images 43 to 47"."""
    names = image_names(scan)
    listed = f" {joint} ".join(names[index] if names else str(index) for index in indices)
    return f"{'image' if names else 'slice'}{'s' if len(indices) > 1 else ''} {listed}"
