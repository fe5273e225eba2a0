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
from .files import File, check_packing, decoding
from .geometry import VoxelBuffer
from .hounsfield import rescale
from .scan import Acquisition, Scan, SourceImage, check_size
from .slices import is_flat, telling_row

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
MM_PER_UNIT: dict[str, float] = {"m": 1000, "meter": 1000, "metre": 1000, "cm": 10, "centimeter": 10, "centimetre": 10}
MM_PER_UNIT |= dict.fromkeys(["um", "µm", "micron", "micrometer", "micrometre"], 0.001)
MM_PER_UNIT |= dict.fromkeys(["mm", "millimeter", "millimetre", "unknown", "???", "?", ""], 1)
MOST_HEADER_BYTES = 1 << 20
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


def text_header(start: bytes, stream: IO[bytes]) -> bytes:
    """All of a NRRD or MetaImage header, whose `start` has been read from `stream`. Nothing for other files."""
    if not re.match(rb"NRRD|\s*\w+ *=", start):
        return b""
    data = start + stream.read(MOST_HEADER_BYTES)
    end = re.search(rb"\n\r?\n" if start.startswith(b"NRRD") else rb"\n *ElementDataFile *=[^\n]*", data)
    return data[: end.end()] if end else data


def detached_data(header: bytes) -> str:
    """The file in which an .mhd or .nhdr header keeps its voxels, or nothing."""
    name = _field(header, "ElementDataFile|data ?file").removeprefix("./")
    return "" if name.upper() == "LOCAL" else name


def _field(header: bytes, names: str) -> str:
    found = re.search(rb"^ *(?:%b) *[=:] *([^\r\n]*)" % names.encode(), header, re.MULTILINE | re.IGNORECASE)
    return os.fsdecode(found[1].strip()) if found else ""


def read_volume(files: list[File], notes: list[str]) -> Scan:
    """`files` are the header's and, if it has one, its data file."""
    with decoding(files[0].name), files[0].open() as stream:
        start = stream.read(4096)
        kind = volume_format(files[0].name, start) or "NIfTI"
        if kind != "NIfTI":
            buffer = _read_itk(files, kind, text_header(start, stream))
            scan = buffer.scan(notes)
        else:
            stream.seek(0)
            with igzip.open(stream) if start.startswith(GZIP) else stream as unpacked:
                seeks = not start.startswith(GZIP) and files[0].folder.inner is None
                buffer, scan = _read_nifti(files, unpacked, seeks, notes)
    images = [SourceImage(files[0].name, number=plane + 1) for plane in buffer.nearest_planes(scan)]
    return scan.changed(acquisition=Acquisition(kind), source_images=images)


def _read_nifti(files: list[File], stream: IO[bytes], seeks: bool, notes: list[str]) -> tuple[VoxelBuffer, Scan]:
    """A file that `seeks` gives its planes when they are used. A packed one must be read through."""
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
    check_packing(shape, files)
    millimetres = _millimetres(header.get_xyzt_units()[0])
    *axes, origin = _nifti_affine(header, notes)[:3].T * RAS_TO_LPS * millimetres
    buffer = VoxelBuffer.of(shape[::-1], origin, np.array(axes[::-1]))
    slope, intercept = header.get_slope_inter()
    slope, intercept, offset = slope or 1, intercept or 0, max(header.get_data_offset(), len(start) + 4)
    row = shape[0] * dtype.itemsize
    size = row * shape[1]

    def fill(plane: int, out: np.ndarray) -> None:
        with decoding(files[0].name):
            stored = np.frombuffer(files[0].read(offset + plane * size, size), dtype).reshape(out.shape)
            rescale(stored, slope, intercept, out)

    def doubtful() -> np.ndarray:
        flags = np.zeros(shape[2], bool)
        for plane in range(shape[2]):
            stream.seek(offset + plane * size + telling_row(shape[1]) * row)
            flags[plane] = is_flat(stream.read(row), dtype.itemsize)
        return flags

    if seeks:
        if files[0].bytes_on_disk() < offset + shape[2] * size:
            raise EOFError
        return buffer, buffer.lazy_scan(fill, doubtful, notes)
    stream.seek(offset)
    count = max(1, CHUNK_BYTES // size)
    chunks = np.empty((count, *buffer.stored.shape[1:]), dtype)
    for first in range(0, shape[2], count):
        planes = buffer.stored[first : first + count]
        chunk = chunks[: len(planes)]
        if stream.readinto(chunk.reshape(-1).view(np.uint8)) != chunk.nbytes:  # type: ignore[attr-defined]
            raise EOFError
        _fill(chunk, slope, intercept, planes)
    stream.read(1)  # gzip checks its checksum only at the end
    return buffer, buffer.scan(notes)


def _nifti_affine(header: Any, notes: list[str]) -> np.ndarray:
    """(4, 4), from voxel indices to RAS."""
    if not header["sform_code"] and not header["qform_code"]:
        raise ScanError(NO_ORIENTATION)
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
    # Rounding can leave the quaternion a little too long, which nibabel refuses.
    parts = ["quatern_b", "quatern_c", "quatern_d"]
    length = float(np.linalg.norm([header[part] for part in parts]))
    if 1 < length < 1.001:
        for part in parts:
            header[part] /= length
    if not header["sform_code"]:
        return header.get_qform()
    axes = header.get_sform()[:3, :3]
    if header["qform_code"] and not (length < 1.001 and np.abs(header.get_qform()[:3, :3] - axes).max() <= 0.05):
        notes.append("The header's qform and sform disagree; the sform was used.")
    return header.get_sform()


def _nrrd_units(header: bytes) -> list[float]:
    """Millimetres in a unit of each axis of patient space, which ITK takes to be 1."""
    if not _field(header, "space directions") or not re.match("left|right|LPS|RAS|LAS", _field(header, "space"), re.I):
        raise ScanError(NO_ORIENTATION)
    return [_millimetres(unit) for unit in re.findall('"([^"]*)"', _field(header, "space ?units"))[:3] or [""]]


def _metaimage_units(header: bytes) -> list[float]:
    """ITK goes by the matrix alone, and takes a missing one for the letters RAI."""
    matrix = np.array(_field(header, "TransformMatrix|Orientation|Rotation").split(), float)
    letters = _field(header, "AnatomicalOrientation").upper().strip("?")
    if not len(matrix) and not letters:
        raise ScanError(NO_ORIENTATION)
    identity = np.eye(round(len(matrix) ** 0.5)).ravel()
    if letters[:3] not in ("", "RAI") and np.allclose(matrix, identity, atol=0.01):
        raise ScanError(
            f"its orientation is given as {letters}, and no TransformMatrix bears that out. Programs read those "
            "letters in opposite senses, so it could be upside down. Convert it again, to NIfTI or with the matrix."
        )
    return [_millimetres(_field(header, "DistanceUnits"))]


def _millimetres(unit: str) -> float:
    if (name := unit.lower().removesuffix("s")) not in MM_PER_UNIT:
        raise ScanError(f"its voxel size is given in {unit}, a unit that ERF does not know. Save it in mm.")
    return MM_PER_UNIT[name]


def _read_itk(files: list[File], kind: str, header: bytes) -> VoxelBuffer:
    import SimpleITK as sitk

    if not header:
        raise ValueError(f"not a {kind} header")
    millimetres = _nrrd_units(header) if kind == "NRRD" else _metaimage_units(header)
    if (data := detached_data(header)) and data not in (file.name for file in files):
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
        check_packing(shape, files)
        buffer = VoxelBuffer.of(
            shape[::-1], np.multiply(reader.GetOrigin()[:3], millimetres), axes.T[::-1] * millimetres
        )
        image = reader.Execute()
    _fill(sitk.GetArrayViewFromImage(image).reshape(shape[::-1]), 1, 0, buffer.stored)
    return buffer


def _fill(stored: np.ndarray, slope: float, intercept: float, out: np.ndarray) -> None:
    threaded(lambda i: rescale(stored[i], slope, intercept, out[i]), range(len(stored)))


def _three_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    check_size(shape)
    if max(shape[3:], default=1) > 1:
        raise ScanError(f"it holds {np.prod(shape[3:])} volumes or channels. Save the CT volume alone.")
    return (*map(int, shape), 1, 1)[:3]
