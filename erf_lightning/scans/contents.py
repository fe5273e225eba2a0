"""What scans one folder holds, told from its files' content."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..disk import digest
from ..errors import ScanError, some
from .dicom.header import Frame, is_dicom, read_frames
from .dicom.layouts import Layouts
from .dicom.series import plain_text
from .dicom.stacks import Stack, find_stacks
from .files import File, Folder, Stamps, decoding, natural, pattern
from .images import image_stacks, is_image
from .source import Series, Source, fingerprint
from .volumes import detached_data, text_header, volume_format

AXIAL_COSINE = 0.7
UNREAD = (".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".dcm.gz", ".iso", ".hdr", ".mgz", ".mnc", ".npy", ".npz")
START_BYTES = 2048


def scans_in(listing: tuple[Folder, Stamps], keep: bool = False, anonymous: bool = False) -> list[Source]:
    """The folder's scans, as yet unnamed. `keep` holds on to the DICOM headers, for reading at once."""
    folder, stamps = listing

    def source(kind: str, names: Iterable[str], series: Series | None = None, **rest: Any) -> Source:
        own = {name: stamps.get(name) or folder.stamp(name) for name in names}
        return Source("", kind, ((folder, "/".join(own)),), fingerprint(folder, own, series), series=series, **rest)

    frames, layouts = list[Frame](), Layouts()
    found, images, unknown, damaged = [], {}, [], {}
    for name, (size, _) in stamps.items():
        if is_image(name, b""):  # these need no look inside, which in a zip is costly
            images[name] = size
            continue
        try:
            with decoding(name), folder.open(name, start_only=True) as stream:
                start = stream.read(START_BYTES)
                if is_dicom(start):
                    frames += read_frames(File(folder, name), stream, layouts)
                elif volume_format(name, start):
                    data = detached_data(text_header(start, stream))
                    beside = data == os.path.basename(data) != "" and folder.stamp(data)[0] >= 0
                    found.append(source("volume", [name, data] if beside else [name], retry=bool(data)))
                elif is_image(name, start):
                    images[name] = size
                elif name.casefold().endswith(".zip"):
                    found.append(source("", [name], problem="it is a zip inside a zip. Unpack the outer one."))
                elif name.casefold().endswith(UNREAD):
                    problem = "ERF does not read this format. Unpack it, or convert it to DICOM or NIfTI."
                    found.append(source("", [name], problem=problem))
                else:
                    unknown.append(name)
        except ScanError as error:
            if volume_format(name, b""):
                found.append(source("volume", [name], problem=str(error), retry=True))
            else:
                damaged[name] = str(error)

    # A file that is named like the slices and is not DICOM is a slice whose copy had only just begun.
    patterns = {pattern(frame.file.name) for frame in frames}
    if cut := [n for n in unknown if pattern(n) in patterns or n.casefold().endswith((".dcm", ".ima"))]:
        damaged |= dict.fromkeys(cut, f"{some(cut)}: damaged or cut short. Copy the scan again.")
    # Nothing tells which series a damaged file belongs to, so it stops every one in its folder.
    problem = next(iter(damaged.values()), "")
    seen: Counter[tuple[object, ...]] = Counter()
    for stack in find_stacks(frames):
        names = sorted({frame.file.name for frame in stack.frames} | damaged.keys(), key=natural)
        series = _series(stack, rank=seen[len(stack.frames), *names])
        seen[len(stack.frames), *names] += 1
        if anonymous:  # the choice of series needs only to tell a study's patients apart
            series = series._replace(patient=digest(series.patient, series.study))
        details = {"problem": problem or stack.problem, "notes": tuple(stack.notes), "slices": len(stack.frames)}
        found.append(source("dicom", names, series, retry=bool(damaged), stack=stack if keep else None, **details))
    if damaged and not frames:
        found.append(source("", damaged, problem=problem, retry=True))

    stacks, notes = image_stacks(images)
    for names in stacks:
        if not frames and not (found and len(names) == 1):  # beside scans, pictures are previews
            found.append(source("images", names, slices=len(names), notes=tuple(notes)))
    return found


def _series(stack: Stack, rank: int) -> Series:
    tags, number = stack.tags, stack.tags.get("SeriesNumber")
    start, end = (0, 0) if stack.problem else stack.positions[[0, -1]]
    return Series(
        patient=tags.get("PatientID", ""),
        study=tags.get("StudyInstanceUID", ""),
        uid=tags.get("SeriesInstanceUID", ""),
        number=f"{number:.0f}" if isinstance(number, float) else "",
        text=plain_text(f"{tags.get('SeriesDescription', '')} {tags.get('BodyPartExamined', '')}"),
        kernel=tags.get("ConvolutionKernel", ""),
        axial=not stack.problem and bool(stack.normal[2] > AXIAL_COSINE),
        original=not tags.get("ImageType", "").startswith("DERIVED"),
        start=float(start),
        end=float(end),
        rank=rank,
        accession=tags.get("AccessionNumber", ""),
    )
