"""A worklist's rows on disk: a JSON file for each scan, with its picture beside it."""

import os
import time
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from ..disk import digest, drafting, read_json, write_json
from ..errors import ErfError
from ..scans.source import Source
from .policy import Result
from .thumbnails import Caption

VERSION = 2


@dataclass(frozen=True)
class Screened:
    """What screening one scan gave. The defaults are for one that could not be read, and for version 1."""

    result: Result
    read: bool = False
    captions: list[Caption] = field(default_factory=list)
    sides: bool = False  # whether the files record right and left
    slices: int | None = None
    pixels: str = ""  # their digest
    revision: int = 1  # of the rules that judged it
    stages: dict[str, int] = field(default_factory=dict)  # their revisions


@dataclass(frozen=True, kw_only=True)
class SavedRow(Screened):
    scan: str  # its name
    short: str = ""  # the same for pages
    model: str  # the checkpoint's digest
    place: str  # its file or folder
    first_file: str
    study: str  # DICOM's UID
    series: str = ""  # its number
    accession: str = ""
    listed: list[str] = field(default_factory=list)  # the notes from finding it, which follow --series
    scored: float  # seconds since the epoch
    left: float | None = None  # when it was first missing from the inbox

    @classmethod
    def load(cls, file: Path) -> "SavedRow | None":
        if (values := read_json(file)) is None:
            return None
        if values.pop("version") > VERSION:
            raise ErfError("the worklist was written by a newer ERF. Upgrade ERF, or use another --out.")
        if "scored" not in values:  # version 1 kept no times, but wrote each file once, when its scan was scored
            values["scored"] = file.stat().st_mtime
        return cls(**values | {"result": Result(**values["result"])})

    def save(self, file: Path) -> None:
        write_json(file, {"version": VERSION} | asdict(self))

    @property
    def scored_at(self) -> str:
        """ISO 8601, in local time with its offset."""
        return datetime.fromtimestamp(self.scored).astimezone().isoformat(timespec="seconds")


def row_file(state: Path, source: Source) -> Path:
    return state / "rows" / f"{digest(source.fingerprint)}.json"


def write_row(file: Path, source: Source, short: str, model: str, screened: Screened, picture: bytes) -> None:
    if picture:
        with drafting(file.with_suffix(".jpg")) as draft:
            draft.write_bytes(picture)
    # A scan that is tried on every run keeps the time at which it first gave this answer.
    before = None if screened.read else SavedRow.load(file)
    folder, names = source.parts[0]
    SavedRow(
        **vars(screened),
        scan=source.name,
        short=short,
        model=model,
        place=source.path,
        first_file=folder.path if folder.inner is not None else os.path.join(folder.path, names.partition("/")[0]),
        study=study_of(source),
        series=source.series.number if source.series else "",
        accession=source.series.accession if source.series else "",
        listed=list(source.notes),
        scored=before.scored if before and before.result == screened.result else time.time(),
    ).save(file)


def remove_row(file: Path) -> None:
    file.unlink()
    file.with_suffix(".jpg").unlink(missing_ok=True)


def study_of(source: Source) -> str:
    return source.series.study if source.series else ""
