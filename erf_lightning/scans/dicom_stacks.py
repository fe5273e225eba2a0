"""Decide which DICOM frames belong together. A Stack is one run of parallel slices from one series."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import ScanError
from ..grouping import grouped
from .dicom_header import Frame
from .dicom_pixels import decode, encoded_frames
from .files import decoding
from .geometry import SAME_PLACE_MM

SAME_DIRECTION = 0.01  # in direction cosines, and as a share of the pixel size
SPLITTERS = ("AcquisitionNumber", "TemporalPositionIndex", "StackID")
GEOMETRY = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}


@dataclass
class Stack:
    """Frames in ascending order along their normal, or frames that make no scan and the reason."""

    frames: list[Frame]
    notes: list[str] = field(default_factory=list)
    problem: str = ""

    @property
    def tags(self) -> dict[str, Any]:
        return self.frames[0].tags

    @property
    def normal(self) -> np.ndarray:
        """Of the two normals, the one whose largest component is positive."""
        cosines = self.tags["ImageOrientationPatient"]
        normal = np.cross(cosines[:3], cosines[3:])
        return normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])

    @property
    def origins(self) -> np.ndarray:
        return np.array([frame.tags["ImagePositionPatient"] for frame in self.frames])

    @property
    def positions(self) -> np.ndarray:
        return self.origins @ self.normal


def find_stacks(frames: list[Frame]) -> list[Stack]:
    """Every series among the frames gives at least one Stack."""
    identity = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")
    by_series = grouped(frames, lambda frame: tuple(frame.tags.get(name) for name in identity))
    return [stack for series in by_series for stack in _series_stacks(series)]


def _series_stacks(series: list[Frame]) -> list[Stack]:
    reasons = {frame: _not_a_slice(frame.tags) for frame in series}
    slices = [frame for frame in series if not reasons[frame]]
    if not slices:
        return [Stack(series, problem=reasons[series[0]])]
    alike = _alike(slices)
    alike = [frames for frames in alike if len(frames) > 1] or alike[:1]
    notes = []
    if skipped := len(series) - sum(map(len, alike)):
        notes.append(f"Skipped {skipped} image(s) of the series that are not its slices, such as a localizer.")
    try:
        return [stack for frames in alike for stack in _passes(Stack(frames, list(notes)))]
    except ScanError as error:
        return [Stack(slices, problem=str(error))]


def _not_a_slice(tags: dict[str, Any]) -> str:
    if tags.get("Modality", "CT") not in ("CT", "OT", "SC"):
        return f"its modality is {tags['Modality']}, not CT. Export the study's CT series."
    if tags.get("SamplesPerPixel", 1) != 1 or "MONOCHROME" not in tags.get("PhotometricInterpretation", "MONOCHROME"):
        return "it holds colour images, such as a dose page, and no CT slices. Export the axial series."
    if "LOCALIZER" in tags.get("ImageType", ""):
        return "it holds a localizer and no CT slices. Export the axial series."
    for name, count in GEOMETRY.items():
        value = tags.get(name)
        if not isinstance(value, tuple) or len(value) != count or not all(abs(v) < 1e6 for v in value):
            return f"its images have no valid {name}. Export the original series with its geometry."
    a, b, c, d, e, f = tags["ImageOrientationPatient"]
    if abs(a * d + b * e + c * f) + abs(a * a + b * b + c * c - 1) + abs(d * d + e * e + f * f - 1) > 0.1:
        return "its ImageOrientationPatient is not two unit vectors at a right angle. Export it again."
    return ""


def _alike(frames: list[Frame]) -> list[list[Frame]]:
    """Group frames of one matrix size, direction and pixel size, allowing for rounding."""

    def plane(frame: Frame) -> tuple[float, ...]:
        tags = frame.tags
        return tags["Rows"], tags["Columns"], *tags["ImageOrientationPatient"], *tags["PixelSpacing"]

    groups: list[list[Frame]] = []
    for same in grouped(frames, plane):
        for group in groups:
            if max(abs(a - b) for a, b in zip(plane(group[0]), plane(same[0]), strict=True)) < SAME_DIRECTION:
                group += same
                break
        else:
            groups.append(same)
    return groups


def _passes(stack: Stack) -> list[Stack]:
    """Sort the frames, drop copies, and part the acquisitions that cover the same anatomy."""
    positions = stack.positions
    order = np.argsort(positions, kind="stable")
    cuts = np.flatnonzero(np.diff(positions[order]) > SAME_PLACE_MM) + 1
    places = [_distinct([stack.frames[i] for i in place]) for place in np.split(order, cuts)]
    frames = [frame for place in places for frame in place]
    if copies := len(stack.frames) - len(frames):
        stack.notes.append(f"Skipped {copies} exact copies of slices.")
    parted = [*stack.notes, "The series covers the same anatomy more than once; each pass is its own scan."]
    for name in SPLITTERS:
        by_tag = grouped(frames, lambda frame, name=name: frame.tags.get(name))  # type: ignore[misc]
        parts = [Stack(part, list(parted)) for part in by_tag]
        if len(parts) > 1 and _overlap(parts):
            return [piece for part in parts for piece in _passes(part)]
    if len(frames) > len(places):
        raise ScanError(
            f"{len(frames) - len(places)} different slices share their position with another, and the "
            "headers do not say which belong together. Export each acquisition as its own series."
        )
    return [Stack(frames, stack.notes)]


def _overlap(parts: list[Stack]) -> bool:
    """Whether the longest two are passes over one stretch, not steps of one axial scan."""
    spans = sorted(((part.positions.min(), part.positions.max()) for part in parts), key=lambda s: s[0] - s[1])
    (a, b), (c, d) = spans[:2]
    return bool(min(b, d) - max(a, c) > (d - c) / 2 > 0)


def _distinct(frames: list[Frame]) -> list[Frame]:
    """Of frames at one position, one for each image."""

    def pixels(frame: Frame) -> bytes:
        with decoding(frame.file.name):
            return decode(frame, encoded_frames(frame)[frame.index]).tobytes()

    if len({frame.file for frame in frames}) == 1:
        return frames
    return [same[0] for same in grouped(frames, pixels)]
