"""A CT volume in the one orientation that the rest of ERF knows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import cv2
import numpy as np
import xxhash

from ..errors import ScanError
from .slices import Slices, telling_row

MOST_VOXELS = 4_000_000_000
AIR_HU = -1024  # anything lower is padding, and is read as this
LUNG_WINDOW = (-600, 1500)  # level and width, in Hounsfield units


class Acquisition(NamedTuple):
    """Only DICOM records more than its format."""

    format: str = ""
    scanner: str = ""
    kernel: str = ""
    date: str = ""
    age: float | None = None  # in years
    sex: str = ""


class SourceImage(NamedTuple):
    """The image that a slice was read from."""

    file: str  # its name, without the folder
    frame: int = 0  # within a multi-frame DICOM file, from 0
    number: int | None = None  # DICOM's InstanceNumber, or the slice's place in a volume file, from 1
    uid: str = ""  # DICOM's SOPInstanceUID
    position: float | None = None  # millimetres towards the head; for DICOM, of ImagePositionPatient


class Grid(NamedTuple):
    """`affine` takes an index into `shape`, and a 1, to DICOM's patient space."""

    shape: tuple[int, ...]
    affine: np.ndarray


@dataclass(frozen=True, eq=False)
class Scan:
    """`voxels` run [head to foot, front to back, patient's right to left].

    They are int16 Hounsfield units, or uint8 grey where the files hold nothing better. `spacing` is in
    millimetres along the same axes. `affine` takes (slice, row, column, 1) to DICOM's patient space: millimetres to
    the patient's left, back and head. Both are None for image stacks, which record neither size nor side.

    Code that needs only some slices takes `shape` and `planes`, not `voxels`, so that a LazyScan decodes no others.
    """

    voxels: np.ndarray
    spacing: tuple[float, ...] | None = None
    notes: list[str] = field(default_factory=list)
    acquisition: Acquisition = field(default_factory=Acquisition)
    affine: np.ndarray | None = None
    # For each slice; the nearest, if it was resampled. Empty for a coronal or sagittal series.
    source_images: list[SourceImage] = field(default_factory=list)
    source_grid: Grid | None = None  # the files' own, as (plane, row, column), with any uneven planes made even

    def __post_init__(self) -> None:
        if self.voxels.ndim != 3 or not self.voxels.size or self.voxels.dtype not in (np.int16, np.uint8):
            raise ScanError("voxels must be a 3-D array of int16 Hounsfield units or uint8 grey.")

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.voxels.shape

    def plane(self, index: int) -> np.ndarray:
        return self.voxels[index]

    def planes(self, indices: Iterable[int]) -> list[np.ndarray]:
        return [self.voxels[index] for index in indices]

    @property
    def doubtful(self) -> list[int]:
        """Slices that may be blank."""
        rows = self.voxels[:, telling_row(self.shape[1])]
        return np.flatnonzero(rows.min(axis=1) == rows.max(axis=1)).tolist()

    @property
    def hounsfield(self) -> bool:
        return self.voxels.dtype == np.int16

    def digest(self, indices: Iterable[int] | None = None) -> str:
        """Names the pixels, whatever files they came from: all of them, or those of some slices."""
        state = xxhash.xxh3_128(str(self.shape).encode())
        for plane in self.voxels if indices is None else self.planes(indices):
            state.update(np.ascontiguousarray(plane).data)
        return state.hexdigest()

    def whole(self) -> "Scan":
        return Scan(*(getattr(self, each.name) for each in fields(Scan)))

    def changed(self, **values: Any) -> "Scan":
        return replace(self, **values)

    def reverse(self) -> None:
        """In place."""
        for index in range(len(self) // 2):
            self.voxels[[index, -1 - index]] = self.voxels[[-1 - index, index]]
        self.source_images.reverse()


class LazyScan(Scan):
    """It needs its files for as long as it is used."""

    slices: Slices

    def __init__(self, slices: Slices, **values: Any) -> None:
        vars(self).update(vars(Scan(np.zeros((1, 1, 1), slices.dtype), **values)), slices=slices)
        del vars(self)["voxels"]

    @cached_property
    def voxels(self) -> np.ndarray:  # type: ignore[override]
        return self.slices.whole()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.slices.shape

    def plane(self, index: int) -> np.ndarray:
        return self.slices[index]

    def planes(self, indices: Iterable[int]) -> list[np.ndarray]:
        return self.slices.take(list(indices))

    @property
    def doubtful(self) -> list[int]:
        return self.slices.doubtful

    @property
    def hounsfield(self) -> bool:
        return self.slices.dtype == np.int16

    def changed(self, **values: Any) -> Scan:
        return LazyScan(self.slices, **{each.name: getattr(self, each.name) for each in fields(Scan)[1:]} | values)

    def reverse(self) -> None:
        self.slices.reverse()
        self.source_images.reverse()


def to_grey(plane: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """8-bit images were windowed by whoever saved them, and stay as they are."""
    if plane.dtype == np.uint8:
        return plane
    level, width = window
    return cv2.addWeighted(plane, 255 / width, plane, 0, 255 * (0.5 - level / width), dtype=cv2.CV_8U)


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse from the header, before anything is allocated."""
    if min(shape) < 1:
        raise ScanError("its header gives a size of no voxels. Export the scan again.")
    if prod(map(int, shape)) > MOST_VOXELS:
        size = " x ".join(map(str, shape))
        raise ScanError(f"{size} voxels is above the limit of 4 billion. Export fewer or smaller slices.")
