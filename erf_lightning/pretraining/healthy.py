"""The healthy slices that the detector learns from. All are under CC BY; docs/detector.md gives their credit."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..anatomy.crop import Crop, cropper
from ..anatomy.profile import lung_profile
from ..reader import read_scan
from ..sampling.recipe import RECIPES
from ..scans.examined import step_mm
from ..scans.scan import Scan

RUNS = "iq-oth"  # runs of slices, with a labels.csv
WHOLE = ("scans/nodule-1", "scans/tumour-2", "lung-pet-ct-dx")  # how their paths in lesions.csv begin
BASES = "unsuitable/belly.nii.gz"
CLEAR_MM = 10  # from a marked lesion, and beyond the lungs


def healthy_crops(folder: Path) -> list[Crop]:
    """Each slice, and also blends of neighbours: a thick slice blurs the heart and the diaphragm into the lung."""
    crops: list[Crop] = []
    for scan, indices in healthy_slices(folder):
        crops += map(cropper(scan, RECIPES["fast"].crop_shape), indices)
        for first in [index for index in indices[::2] if index + 1 in indices and not _thick(scan)]:
            blend = scan.voxels[first : first + 2].mean(axis=0, keepdims=True).round().astype(scan.voxels.dtype)
            crops.append(cropper(Scan(blend, scan.spacing), RECIPES["fast"].crop_shape)(0))
    return crops


def healthy_slices(folder: Path) -> Iterator[tuple[Scan, list[int]]]:
    for row in _rows(folder / RUNS / "labels.csv"):
        if row["label"] == "normal":
            scan = read_scan(folder / RUNS / "scans" / row["scan"])
            yield scan, list(range(len(scan)))
    marked = {
        row["path"]: row["lesion_slices"] for row in _rows(folder / "lesions.csv") if row["path"].startswith(WHOLE)
    }
    for path, spans in (marked | {BASES: ""}).items():
        scan = read_scan(folder / path)
        profile, clear, indices = lung_profile(scan), CLEAR_MM / step_mm(scan), np.arange(len(scan))
        apex, base = profile.slices[profile.lung > 0][[0, -1]]
        kept = (indices >= apex - clear) & (indices <= base + clear)
        for span in spans.split():
            ends = [int(end) for end in span.split("-")]
            kept &= (indices < ends[0] - clear - 1) | (indices > ends[-1] + clear + 1)
        yield scan, indices[kept].tolist()


def _thick(scan: Scan) -> bool:
    return bool(scan.spacing) and step_mm(scan) >= 5


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))
