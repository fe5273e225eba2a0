"""The one way from files to a Scan."""

import os

from ..errors import ScanError, some
from .dicom import read_dicom
from .dicom_header import read_frames
from .dicom_stacks import Stack, find_stacks
from .files import decoding
from .find import find_scans
from .images import read_images
from .scan import Scan
from .source import Source
from .volumes import read_volume

CHANGED = "its files changed or went away while it was being read. Run again when the copy has ended."


def read_scan(path: str | os.PathLike[str], series: str | int | None = None) -> Scan:
    """Read the one scan at `path`: a DICOM folder or file, a zip, a volume file or a folder of images.

    `series` overrides the choice among a study's series, by number, UID or part of the description.
    Raises ScanError when the scan cannot be read right, or when the path holds several.
    """
    sources = find_scans([path], None if series is None else str(series), keep=True)
    sources = [source for source in sources if source.files] or sources
    if len(sources) > 1:
        names = some(source.name for source in sources)
        raise ScanError(f"{path} holds {len(sources)} scans ({names}). Give one, or use `erf predict`.")
    try:
        return read_source(sources[0])
    except ScanError as error:
        raise ScanError(f"{sources[0].name}: {error}") from error


def read_source(source: Source) -> Scan:
    if source.problem:
        raise ScanError(source.problem)
    notes = list(source.notes)
    try:
        with decoding("its header"):
            if source.kind == "dicom":
                scan = read_dicom(source.stack or _stack(source), notes)
            else:
                scan = (read_volume if source.kind == "volume" else read_images)(source.files, notes)
    finally:
        if not source.unchanged():
            raise ScanError(CHANGED)
    return scan


def _stack(source: Source) -> Stack:
    assert source.series
    frames = []
    for file in source.files:
        with decoding(file.name), file.open() as stream:
            frames += read_frames(file, stream)
    stacks = [stack for stack in find_stacks(frames) if len(stack.frames) == source.slices]
    if not stacks:
        raise ScanError("its folders hold slices of differing size or direction. Export the series again.")
    stack = stacks[source.series.rank]
    if stack.problem:
        raise ScanError(stack.problem)
    return stack
