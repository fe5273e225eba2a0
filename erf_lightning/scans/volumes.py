"""A NIfTI, NRRD or MetaImage file -> Scan."""

import os
import re
import shutil
import tempfile
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip

from ..errors import ScanError
from ..workers import threaded
from .files import File, decoding
from .geometry import Grid
from .hounsfield import rescale
from .scan import Scan, check_size

SUFFIXES = {
    ".nii": "NIfTI",
    ".nii.gz": "NIfTI",
    ".nrrd": "NRRD",
    ".nhdr": "NRRD",
    ".mha": "MetaImage",
    ".mhd": "MetaImage",
}
GZIP = b"\x1f\x8b"
RAS_TO_LPS = np.array([-1, -1, 1])
MM_PER_UNIT = {"meter": 1000, "micron": 0.001}
CHUNK_BYTES = 8 << 20
NO_ORIENTATION = "its header records no orientation, so front, back and sides are unknown. Convert it again."


def volume_format(name: str, start: bytes) -> str | None:
    """By content, or else by name, so that a damaged volume is still reported."""
    if start.startswith(b"NRRD"):
        return "NRRD"
    if re.match(rb"(ObjectType|NDims) *=", start):
        return "MetaImage"
    if start[344:348] == b"n+1\0" or start[4:8] == b"n+2\0":
        return "NIfTI"
    return next((kind for suffix, kind in SUFFIXES.items() if name.casefold().endswith(suffix)), None)


def detached_data(header: bytes) -> str | None:
    """The file in which an .mhd or .nhdr header keeps its voxels."""
    found = re.search(rb"^(?:ElementDataFile *=|data ?file:) *([^\r\n]+)", header, re.MULTILINE)
    return os.fsdecode(found[1].strip()) if found and found[1].strip().upper() != b"LOCAL" else None


def read_volume(files: list[File], notes: list[str]) -> Scan:
    """`files` are the header's and, if it has one, its data file."""
    with decoding(files[0].name), files[0].open() as stream:
        start = stream.read(4096)
        stream.seek(0)
        kind = volume_format(files[0].name, start) or "NIfTI"
        if kind != "NIfTI":
            grid = _read_itk(files, kind, start)
        elif start.startswith(GZIP):
            with igzip.open(stream) as unpacked:
                grid = _read_nifti(unpacked, notes)
        else:
            grid = _read_nifti(stream, notes)
    return grid.scan(notes, {"format": kind})


def _read_nifti(stream: IO[bytes], notes: list[str]) -> Grid:
    import nibabel

    start = stream.read(348)
    if start[4:8] == b"n+2\0":
        start += stream.read(192)
    elif start[344:348] != b"n+1\0":
        raise ValueError("not a NIfTI header")
    layout: Any = nibabel.Nifti1Header if len(start) == 348 else nibabel.Nifti2Header
    header = layout.from_fileobj(BytesIO(start), check=False)
    shape, dtype = _three_axes(header.get_data_shape()), header.get_data_dtype()
    if dtype.kind not in "iuf":
        raise ScanError("it holds colours or complex numbers, not Hounsfield units. Convert the CT again.")
    millimetres = MM_PER_UNIT.get(header.get_xyzt_units()[0], 1)
    grid = Grid.of(shape[::-1], _nifti_axes(header, notes).T[::-1] * RAS_TO_LPS * millimetres)
    slope, intercept = header.get_slope_inter()
    stream.read(max(header.get_data_offset(), len(start) + 4) - len(start))
    count = max(1, CHUNK_BYTES // (shape[0] * shape[1] * dtype.itemsize))
    buffer = np.empty((count, *grid.stored.shape[1:]), dtype)
    for first in range(0, shape[2], count):
        planes = grid.stored[first : first + count]
        chunk = buffer[: len(planes)]
        if stream.readinto(chunk.reshape(-1).view(np.uint8)) != chunk.nbytes:  # type: ignore[attr-defined]
            raise EOFError
        _fill(chunk, slope or 1, intercept or 0, planes)
    stream.read(1)  # gzip checks its checksum only at the end
    return grid


def _nifti_axes(header: Any, notes: list[str]) -> np.ndarray:
    """(3, 3): a column for each voxel axis, in RAS."""
    if not header["sform_code"] and not header["qform_code"]:
        raise ScanError(NO_ORIENTATION)
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    if not header["sform_code"]:
        return header.get_qform()[:3, :3]
    axes = header.get_sform()[:3, :3]
    if header["qform_code"] and np.abs(header.get_qform()[:3, :3] - axes).max() > 0.05:
        notes.append("The header's qform and sform disagree; the sform was used.")
    return axes


def _read_itk(files: list[File], kind: str, start: bytes) -> Grid:
    import SimpleITK as sitk

    if not re.search(rb"space directions|TransformMatrix|Orientation|Rotation", start):
        raise ScanError(NO_ORIENTATION)
    if kind == "NRRD" and not re.search(rb"^space: *(left|right|LPS|RAS|LAS)", start, re.MULTILINE | re.I):
        raise ScanError(NO_ORIENTATION)
    if (data := detached_data(start)) and data not in (file.name for file in files):
        raise ScanError(f"its voxels belong in {data}, which is not beside it. Copy both files.")
    with tempfile.TemporaryDirectory() as folder:
        # ITK reads only from disk, by suffix, and on Windows only from ASCII paths.
        path = Path(folder, "volume.nrrd" if kind == "NRRD" else "volume.mha")
        for file, copy in zip(files, [path, *(Path(folder, file.name) for file in files[1:])], strict=True):
            with file.open() as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        shape = _three_axes((*reader.GetSize(), reader.GetNumberOfComponents()))
        rank = reader.GetDimension()
        axes = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:3, :3]
        grid = Grid.of(shape[::-1], axes.T[::-1])
        image = reader.Execute()
    _fill(sitk.GetArrayViewFromImage(image).reshape(shape[::-1]), 1, 0, grid.stored)
    return grid


def _fill(stored: np.ndarray, slope: float, intercept: float, out: np.ndarray) -> None:
    threaded(lambda i: rescale(stored[i], slope, intercept, out[i]), range(len(stored)))


def _three_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    check_size(shape)
    if max(shape[3:], default=1) > 1:
        raise ScanError(f"it holds {np.prod(shape[3:])} volumes or channels. Save the CT volume alone.")
    return (*map(int, shape), 1, 1)[:3]
