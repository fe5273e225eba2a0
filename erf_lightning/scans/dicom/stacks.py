"""Decide which DICOM frames belong together. A Stack is one run of parallel slices from one series."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ...errors import ScanError
from ...grouping import grouped
from ..files import decoding
from ..geometry import JITTER, SAME_PLACE_MM
from .header import Frame
from .pixels import decode, encoded_frames

SAME_DIRECTION = 0.01  # in direction cosines, and as a share of the pixel size
SPLITTERS = ("AcquisitionNumber", "TemporalPositionIndex", "StackID")
NOT_HOUNSFIELD = {"MGML", "MG/ML", "MG/CM^3", "Z_EFF", "ED", "EDW", "PCT", "OD"}  # values of RescaleType
PROJECTION = re.compile(r"(?<![A-Z])(MIP|MINIP|MAXIMUM|MINIMUM|(MAX|MIN)_?IP|VRT|VOLUME_RENDER)(?![A-Z])")
# In a series' description, where "with MIP" names only the protocol
DESCRIBED_PROJECTION = re.compile(
    r"(?<!WITH )(?<!AND )(?<!\+)(?<!\+ )(?<![A-Z])"
    r"((AX|TRA|COR|SAG|THIN|SLAB|T)?(MIP|MINIP)S?|M(AX|IN)(IMUM)? INTENSITY)(?![A-Z])"
)
LEAST_PASS = 3  # slices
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
    if found := _projection(tags):
        return f"it is a projection ({found}), in which one structure hides another. Export the plain axial series."
    if tags.get("RescaleType", "HU").upper() in NOT_HOUNSFIELD:
        return f"its values are {tags['RescaleType']}, not Hounsfield units. Export the plain CT."
    for name, count in GEOMETRY.items():
        value = tags.get(name)
        if not isinstance(value, tuple) or len(value) != count or not all(abs(v) < 1e6 for v in value):
            return f"its images have no valid {name}. Export the original series with its geometry."
    a, b, c, d, e, f = tags["ImageOrientationPatient"]
    if abs(a * d + b * e + c * f) + abs(a * a + b * b + c * c - 1) + abs(d * d + e * e + f * f - 1) > 0.1:
        return "its ImageOrientationPatient is not two unit vectors at a right angle. Export it again."
    return ""


def _projection(tags: dict[str, Any]) -> str:
    """The word that marks an image as one, or nothing."""
    kinds = " ".join(tags.get(name, "") for name in ("ImageType", "FrameType", "VolumeBasedCalculationTechnique"))
    found = PROJECTION.search(kinds.upper()) or DESCRIBED_PROJECTION.search(tags.get("SeriesDescription", "").upper())
    return found[0] if found else ""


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
    whole = Stack(frames, stack.notes)
    if len(passes := _overlapping(whole)) > 1:
        notes = [*stack.notes, "The series covers the same anatomy more than once; each pass is its own scan."]
        return [piece for part in passes for piece in _passes(Stack(part, list(notes)))]
    if shared := len(frames) - len(places) or _intruders(whole.positions):
        raise ScanError(
            f"{shared} different slices share their position with another or lie between two, and the "
            "headers do not say which belong together. Export each acquisition as its own series."
        )
    return [whole]


def _overlapping(stack: Stack) -> list[list[Frame]]:
    """The passes, by the first tag that shows any to overlap. Steps of one axial scan stay together."""
    place = dict(zip(stack.frames, stack.positions.tolist(), strict=True))
    for name in SPLITTERS:
        ordered = sorted(stack.frames, key=lambda frame: str(frame.tags.get(name)).zfill(20))
        if len(passes := _chained(grouped(ordered, lambda frame: frame.tags.get(name)), place)) > 1:  # noqa: B023
            return passes
    # With no tag to tell, the numbering may: it runs evenly through one pass, and then through the next.
    numbers = [frame.tags.get("InstanceNumber") for frame in stack.frames]
    gaps = np.diff(stack.positions)
    if len(gaps) < LEAST_PASS or np.ptp(gaps) <= JITTER * gaps.max() or len(set(numbers) - {None}) < len(numbers):
        return []
    runs = _even_runs(sorted(stack.frames, key=lambda frame: frame.tags["InstanceNumber"]), place)
    return _chained(runs, place) if min(map(len, runs)) >= LEAST_PASS else []


def _even_runs(frames: list[Frame], place: dict[Frame, float]) -> list[list[Frame]]:
    runs = [frames[:1]]
    for before, frame in pairwise(frames):
        run, step = runs[-1], place[frame] - place[before]
        if len(run) > 1 and abs(step - (place[run[1]] - place[run[0]])) > 2 * JITTER * abs(step):
            runs.append([])
        runs[-1].append(frame)
    return runs


def _chained(parts: list[list[Frame]], place: dict[Frame, float]) -> list[list[Frame]]:
    """Join each part to the one before it, unless it reaches into what that chain covers."""
    spans = [(min(map(place.__getitem__, part)), max(map(place.__getitem__, part))) for part in parts]
    if all(start > end + SAME_PLACE_MM for (_, end), (start, _) in pairwise(sorted(spans))):
        return []
    chains: list[list[Frame]] = [[]]
    low, high = np.inf, -np.inf
    for part, (start, end) in zip(parts, spans, strict=True):
        if start < high + SAME_PLACE_MM and end > low - SAME_PLACE_MM:
            chains.append([])
            low, high = start, end
        chains[-1] += part
        low, high = min(low, start), max(high, end)
    # A stray slice that fills a gap is no second pass.
    return chains if all(len(chain) > 1 for chain in chains) else []


def _intruders(positions: np.ndarray) -> int:
    """How many slices lie off-centre between two that are one usual step apart, as those of a second pass do."""
    gaps = np.diff(positions)
    if len(gaps) < 2 * LEAST_PASS:
        return 0
    pairs, lopsided = gaps[:-1] + gaps[1:], np.abs(np.diff(gaps))
    split = (np.abs(pairs - gaps.max()) < JITTER * pairs) & (lopsided > JITTER * pairs)
    usual = np.count_nonzero(gaps > (1 - JITTER) * gaps.max()) >= LEAST_PASS
    return int(split.sum() + 1) // 2 if usual and split.sum() >= 2 * LEAST_PASS else 0


def _distinct(frames: list[Frame]) -> list[Frame]:
    """Of frames at one position, one for each image."""

    def pixels(frame: Frame) -> bytes:
        with decoding(frame.file.name):
            return decode(frame, encoded_frames(frame)[frame.index]).tobytes()

    if len({frame.file for frame in frames}) == 1:
        return frames
    return [same[0] for same in grouped(frames, pixels)]
