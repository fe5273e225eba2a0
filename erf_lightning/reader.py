"""The one way from files to a Scan."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from .anatomy.direction import turn_head_first
from .errors import ScanError, some
from .scans.dicom.read import read_dicom
from .scans.files import decoding
from .scans.find import find_scans
from .scans.images import read_images
from .scans.scan import Scan
from .scans.source import Source
from .scans.volumes import read_volume

CHANGED = "its files changed or went away while it was being read. Run again when the copy has ended."


def read_scan(path: str | os.PathLike[str], series: str | int | None = None) -> Scan:
    """Read the one scan at `path`: a DICOM folder or file, a zip, a volume file or a folder of images.

    `series` overrides the choice among a study's series, by number, UID or part of the description.
    Raises ScanError when the scan cannot be read right, or when the path holds several.
    """
    with open_scan(path, series) as scan:
        return scan.whole()


def read_source(source: Source) -> Scan:
    with open_source(source) as scan:
        return scan.whole()


@contextmanager
def open_scan(path: str | os.PathLike[str], series: str | int | None = None) -> Iterator[Scan]:
    """As `read_scan`, but that each slice is decoded when it is first used."""
    sources = find_scans([path], None if series is None else str(series), keep=True)
    sources = [source for source in sources if source.files] or sources
    if len(sources) > 1:
        names = some(source.name for source in sources)
        raise ScanError(f"{path} holds {len(sources)} scans ({names}). Give one, or use `erf predict`.")
    try:
        with open_source(sources[0]) as scan:
            yield scan
    except ScanError as error:
        raise ScanError(f"{sources[0].name}: {error}") from error


@contextmanager
def open_source(source: Source) -> Iterator[Scan]:
    """Whatever was made of the scan holds only if this ends without an error."""
    if source.problem:
        raise ScanError(source.problem)
    notes = list(source.notes)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL|pydicom")  # of what ERF checks itself
            with decoding("its header"):
                if source.kind == "dicom":
                    scan = read_dicom(source, notes)
                elif source.kind == "volume":
                    scan = read_volume(source.files, notes)
                else:
                    turn_head_first(scan := read_images(source.files, notes))
            yield scan
    finally:
        if not source.unchanged():
            raise ScanError(CHANGED)
