"""A stack of DICOM frames -> Scan."""

import re
from operator import attrgetter
from typing import Any

import numpy as np
from pydicom import uid

from ...errors import ScanError
from ...grouping import grouped
from ..files import check_packing, decoding
from ..geometry import VoxelBuffer, even_step
from ..scan import Acquisition, Scan, SourceImage
from ..slices import too_small
from ..source import Source
from .header import Frame, read_frames
from .layouts import Layouts
from .pixels import decode, encoded_frames, look_at_bytes, look_at_file, write_hounsfield
from .stacks import Stack, find_stacks

OFF_LINE_MM = 1.5
LOSSY = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless}


def read_dicom(source: Source, notes: list[str]) -> Scan:
    stack = _stack(source)
    tags, frames = stack.tags, stack.frames
    notes += _oddities(frames)
    along, down = np.reshape(tags["ImageOrientationPatient"], (2, 3))
    step, depths = _step(stack, notes)
    steps = np.array([step, down * tags["PixelSpacing"][0], along * tags["PixelSpacing"][1]])
    shape = len(frames), tags["Rows"], tags["Columns"]
    check_packing(shape, {frame.file for frame in frames})
    buffer = VoxelBuffer.of(shape, np.array(tags["ImagePositionPatient"]), steps)
    # A file of many frames is read once, and whole.
    shared = {
        own[0].file: own[0] for own in grouped(frames, attrgetter("file")) if own[0].tags.get("NumberOfFrames", 1) > 1
    }
    held = dict(zip(shared, map(_encoded, shared.values()), strict=True))

    def fill(plane: int, out: np.ndarray) -> None:
        frame = frames[plane]
        with decoding(frame.file.name):
            write_hounsfield(frame, decode(frame, (held.get(frame.file) or encoded_frames(frame))[frame.index]), out)

    def doubtful() -> np.ndarray:
        looks = [look_at_bytes(f, held[f.file][f.index]) if f.file in held else look_at_file(f) for f in frames]
        flags, sizes = zip(*looks, strict=True)
        return np.array(flags) | too_small(sizes)

    acquisition = Acquisition(
        format=f"DICOM, {uid.UID(frames[0].syntax).name.partition(',')[0]}",
        scanner=f"{tags.get('Manufacturer', '')} {tags.get('ManufacturerModelName', '')}".strip(),
        kernel=tags.get("ConvolutionKernel", ""),
        date=tags.get("StudyDate", ""),
        age=_age(tags),
        sex=tags.get("PatientSex", ""),
    )
    scan = buffer.lazy_scan(fill, doubtful, notes, depths)
    nearest = [] if buffer.stack_axis else buffer.nearest_planes(scan, depths)  # a coronal image is no slice
    images = [_source_image(frames[plane]) for plane in nearest]
    return scan.changed(acquisition=acquisition, source_images=images)


def _encoded(frame: Frame) -> list[Any]:
    with decoding(frame.file.name):
        return encoded_frames(frame)


def _age(tags: dict[str, Any]) -> float | None:
    """In whole years. Anonymisers leave 000Y, or a birth in 1900."""
    years = 0
    if stated := re.fullmatch(r"(\d+)Y?", tags.get("PatientAge", "")):
        years = int(stated[1])
    elif all(re.fullmatch(r"\d{8}", tags.get(name, "")) for name in ("PatientBirthDate", "StudyDate")):
        years = (int(tags["StudyDate"]) - int(tags["PatientBirthDate"])) // 10_000
        years = 0 if tags["PatientBirthDate"] <= "19010101" else years
    return years if 0 < years < 120 else None


def _source_image(frame: Frame) -> SourceImage:
    number = frame.tags.get("InstanceNumber")
    whole = int(number) if isinstance(number, float) and number.is_integer() else None
    position = frame.tags["ImagePositionPatient"][2]
    return SourceImage(frame.file.name, frame.index, whole, frame.tags.get("SOPInstanceUID", ""), position)


def _step(stack: Stack, notes: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """The move from one slice to the next. Under gantry tilt it is not along their normal."""
    if len(stack.frames) == 1:
        return stack.normal, None
    positions, origins = stack.positions, stack.origins
    direction = (origins[-1] - origins[0]) / (positions[-1] - positions[0])
    if np.abs(origins - origins[0] - np.outer(positions - positions[0], direction)).max() > OFF_LINE_MM:
        raise ScanError("its slices do not lie along one line. Export each acquisition as its own series.")
    step, depths = even_step(positions, notes)
    return direction * step, depths


def _oddities(frames: list[Frame]) -> list[str]:
    tags = frames[0].tags
    rescaled = {"RescaleIntercept" in frame.tags for frame in frames}
    if len(rescaled) > 1:
        raise ScanError("some of its slices have lost their rescale to Hounsfield units. Export it again.")
    found = {
        "MONOCHROME1 concerns only display, so the values were not inverted.": (
            tags.get("PhotometricInterpretation") == "MONOCHROME1"
        ),
        "The slices are labelled Secondary Capture; their geometry and rescale were trusted.": (
            tags.get("SOPClassUID") == uid.SecondaryCaptureImageStorage
        ),
        "The files have no rescale; the stored values were taken as Hounsfield units.": False in rescaled,
        "The slices were saved with lossy compression.": any(
            frame.syntax in LOSSY or frame.tags.get("LossyImageCompression") in ("01", "1") for frame in frames
        ),
    }
    return [note for note, applies in found.items() if applies]


def _stack(source: Source) -> Stack:
    """Parse the headers again, unless they were kept when the scan was found."""
    if source.stack:
        return source.stack
    assert source.series
    frames, layouts = [], Layouts()
    for file in source.files:
        with decoding(file.name), file.open(start_only=True) as stream:
            frames += read_frames(file, stream, layouts)
    stacks = [stack for stack in find_stacks(frames) if len(stack.frames) == source.slices]
    if not stacks:
        raise ScanError("its folders hold slices of differing size or direction. Export the series again.")
    stack = stacks[source.series.rank]
    if stack.problem:
        raise ScanError(stack.problem)
    return stack
