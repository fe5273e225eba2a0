"""What a worklist asks of an export, and where it keeps the files. The formats themselves are in `reports`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..disk import drafting, file_stem, remove
from ..errors import ScanError
from ..scans.scan import Scan
from ..scans.source import Source
from .policy import NOT_SCORED, Result

OWN_NAMES = r".*-[0-9a-f]{12}(\.nii\.gz)?"


class Scored(NamedTuple):
    source: Source
    scan: Scan
    result: Result
    origin: str = ""  # a digest of all that decides the result, and of no path or time
    model: str = ""  # its short name
    about: str = ""  # what it learnt from, and its warnings


class Exported(NamedTuple):
    """Workers return the bytes, so that only the command's own process writes, with its permissions."""

    content: bytes | dict[str, bytes]  # a file's, or those of a folder's files by name
    suffix: str = ""


class Export(NamedTuple):
    """What a row remembers of one."""

    name: str = ""  # of its file or folder
    problem: str = ""  # why there is none
    retry: bool = False  # the problem may pass
    files: int = 0  # in its folder


Exporter = Callable[[Scored], Exported]  # raises ScanError with the reason why it cannot


def export(exporter: Exporter, scored: Scored) -> Exported | Export:
    """The files, or why there are none."""
    if scored.result.decision == NOT_SCORED:
        return Export(problem="it was not scored.")
    try:
        return exporter(scored)
    except ScanError as error:
        return Export(problem=str(error))
    except OSError as error:
        return Export(problem=f"its files could not be read again ({error.strerror}). Run again.", retry=True)


def is_done(export: Export, folder: Path) -> bool:
    if export.problem:
        return not export.retry
    path = folder / export.name
    return path.exists() and len(list(path.glob("*"))) >= export.files


def write_export(folder: Path, scan: str, key: str, exported: Exported | Export) -> Export:
    """Named after the scan, and after its row's `key`, since two scans may bear one name."""
    if isinstance(exported, Export):
        return exported
    stem = file_stem(re.sub(r"(\.[a-z]{2,4})+$", "", scan)) or "scan"
    path = folder / f"{stem}-{key[:12]}{exported.suffix}"
    with drafting(path) as draft:
        if isinstance(exported.content, bytes):
            draft.write_bytes(exported.content)
        else:
            draft.mkdir()
            for name, content in exported.content.items():
                (draft / name).write_bytes(content)
        remove(path)
    return Export(path.name, files=0 if isinstance(exported.content, bytes) else len(exported.content))
