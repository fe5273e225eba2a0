"""`--export nifti`: the evidence as a volume that lies over the source."""

from typing import Any

import numpy as np
from isal import igzip

from ...disk import file_stems
from ...errors import ScanError
from ...scans.scan import Grid, Scan
from ...scans.volumes import RAS_TO_LPS
from ...screening.exporting import Exported, Scored
from ...screening.maps import heat
from ...screening.policy import Result

LEVELS = 255
SQUARE_COSINE = 1e-3  # between two axes; with more, the grid is sheared, and ITK's viewers would refuse the file


def export_nifti(scored: Scored) -> Exported:
    """A file, or with several findings a folder that has one for each."""
    if findings := scored.result.findings:
        return Exported(
            {f"{stem}.nii.gz": _volume(scored, findings[name]) for name, stem in file_stems(findings).items()}
        )
    return Exported(_volume(scored, scored.result), ".nii.gz")


def _volume(scored: Scored, result: Result) -> bytes:
    import nibabel

    scan = scored.scan
    if scan.affine is None:
        raise ScanError("an image stack records no position for a map to lie over.")
    if result.evidence is None:
        raise ScanError("this model gives no maps.")
    values = np.zeros(scan.shape, np.uint8)
    values[result.key_slices] = (LEVELS * heat(result.evidence, result.suspicion)).round()
    grid = _grid(scan, scored.source.kind == "dicom")
    values = _resampled(values, np.linalg.inv(scan.affine) @ grid.affine, grid.shape)
    affine = grid.affine[:, [2, 1, 0, 3]] * np.append(RAS_TO_LPS, 1)[:, None]
    image: Any = nibabel.Nifti1Image(values.T, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header.set_slope_inter(1 / LEVELS, 0)
    image.header["cal_max"], image.header["descrip"] = 1, "ERF evidence on key slices. Research only."
    return igzip.compress(image.to_bytes(), mtime=0)


def _grid(scan: Scan, dicom: bool) -> Grid:
    """The files' own, so that voxels match one to one. If that is sheared, the scan's, which was set upright."""
    assert scan.source_grid
    assert scan.affine is not None
    shape, affine = scan.source_grid
    units = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    if np.abs(units.T @ units - np.eye(3)).max() > SQUARE_COSINE:
        shape, affine = scan.shape, scan.affine
    sizes = np.linalg.norm(affine[:3, :3], axis=0)
    left, _, right = np.linalg.svd(affine[:3, :3] / sizes)
    steps, middle = left @ right * sizes, np.subtract(shape, 1) / 2  # the nearest right angles
    if dicom and np.linalg.det(steps) > 0:  # viewers stack DICOM along the cross product of its rows and columns
        steps[:, 0] *= -1
    squared = np.eye(4)
    squared[:3] = np.c_[steps, affine[:3] @ [*middle, 1] - steps @ middle]
    return Grid(shape, squared)


def _resampled(values: np.ndarray, to_index: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By the nearest voxel, so that what lies between key slices stays 0. `to_index` leads into `values`."""
    import SimpleITK as sitk

    move = sitk.AffineTransform(to_index[2::-1, 2::-1].ravel().tolist(), to_index[2::-1, 3].tolist())
    image = sitk.Resample(sitk.GetImageFromArray(values), list(shape[::-1]), move, sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(image)
