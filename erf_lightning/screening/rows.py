"""A worklist's rows on disk: a JSON file for each scan in `<out>/.erf/rows`, its pictures and its exports."""

import os
import time
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ..disk import digest, drafting, read_json, remove, write_json
from ..errors import ErfError
from ..scans.source import Source
from .exporting import Export, Exported, write_export
from .pictures import SUFFIXES, Caption, map_name
from .policy import Result

VERSION = 2
PICTURES, PICTURE_NAMES = "report_files", r"[0-9a-f]{32}.*"


@dataclass(frozen=True)
class Screened:
    """What screening one scan gave. The defaults are for one that could not be read, and for version 1."""

    result: Result
    read: bool = False
    captions: list[Caption] = field(default_factory=list)
    columns: int = 0  # as in Pictures; version 1 has one row of small slices
    aspect: float = 1
    first: int = 0
    spot: tuple[float, float] = (0.5, 0.5)
    further: list[tuple[int, tuple[float, float]]] = field(default_factory=list)
    sides: bool = False  # whether the files record right and left
    slices: int | None = None
    pixels: str = ""  # the digest of its slices examined
    revision: int = 1  # of the rules that judged it
    stages: dict[str, int] = field(default_factory=dict)  # their revisions


class Outcome(NamedTuple):
    """A row with the files that go with it."""

    screened: Screened
    pictures: dict[str, bytes]
    exports: dict[str, Exported | Export]  # by format: the files, or why there are none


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
    exports: dict[str, Export] = field(default_factory=dict)  # by format

    @classmethod
    def load(cls, file: Path) -> "SavedRow | None":
        if (values := read_json(file)) is None:
            return None
        if values.pop("version") > VERSION:
            raise ErfError("the worklist was written by a newer ERF. Upgrade ERF, or use another --out.")
        if "scored" not in values:  # version 1 kept no times, but wrote each file once, when its scan was scored
            values["scored"] = file.stat().st_mtime
        exports = {kind: Export(*export) for kind, export in values.get("exports", {}).items()}
        findings = {name: Result(**own) for name, own in values["result"].get("findings", {}).items()}
        return cls(**values | {"result": Result(**values["result"] | {"findings": findings}), "exports": exports})

    def save(self, file: Path) -> None:
        write_json(file, {"version": VERSION} | asdict(self))

    @property
    def scored_at(self) -> str:
        """ISO 8601, in local time with its offset."""
        return datetime.fromtimestamp(self.scored).astimezone().isoformat(timespec="seconds")

    @property
    def maker(self) -> tuple[str, int, dict[str, int]]:
        """All that decides its result, but for the scan."""
        return self.model, self.revision, self.stages


def row_file(state: Path, source: Source) -> Path:
    return state / "rows" / f"{digest(source.fingerprint)}.json"


def picture_files(file: Path, *rows: Screened | None) -> dict[str, Path]:
    """Where the pictures of the row in `file` lie, if it has them. Only the `rows` themselves tell of further maps."""
    further = (map_name(place) for row in rows if row for place in range(1, len(row.result.findings)))
    suffixes = SUFFIXES | {name: f"-{name}.png" for name in further}
    return {name: out_of(file) / PICTURES / (file.stem + suffix) for name, suffix in suffixes.items()}


def move_old_pictures(state: Path) -> None:
    """Version 1 kept them beside the rows."""
    for old in state.glob("rows/[!.]*.jpg"):
        (new := picture_files(old)["sheet"]).parent.mkdir(exist_ok=True)
        old.replace(new)


def write_row(file: Path, source: Source, short: str, model: str, outcome: Outcome) -> None:
    """The row's own file goes last, so that a run that is killed leaves no row without its pictures."""
    before, (folder, names) = SavedRow.load(file), source.parts[0]
    row = SavedRow(
        **vars(outcome.screened),
        scan=source.name,
        short=short,
        model=model,
        place=source.path,
        first_file=folder.path if folder.inner is not None else os.path.join(folder.path, names.partition("/")[0]),
        study=study_of(source),
        series=source.identifiers.get("series", ""),
        accession=source.identifiers.get("accession", ""),
        listed=list(source.notes),
        scored=time.time(),
    )
    kept = {}
    if before and (before.maker == row.maker if row.read else before.result == row.result):
        # It was read again only to export it, or because it is tried on every run.
        row = replace(row, scored=before.scored)
        kept = {kind: export for kind, export in before.exports.items() if kind not in outcome.exports}
    if before:
        _remove_exports(file, {kind: export for kind, export in before.exports.items() if kind not in kept})
    for name, path in picture_files(file, row, before).items():
        if name in outcome.pictures:
            with drafting(path) as draft:
                draft.write_bytes(outcome.pictures[name])
        else:
            path.unlink(missing_ok=True)
    made = {kind: write_export(out_of(file) / kind, short, file.stem, each) for kind, each in outcome.exports.items()}
    replace(row, exports=kept | made).save(file)


def remove_row(file: Path) -> None:
    if row := SavedRow.load(file):
        _remove_exports(file, row.exports)
    for path in [*picture_files(file, row).values(), file]:
        path.unlink(missing_ok=True)


def study_of(source: Source) -> str:
    return source.series.study if source.series else ""


def _remove_exports(file: Path, exports: dict[str, Export]) -> None:
    """An export that no row bears out must not reach a PACS."""
    for kind, export in exports.items():
        if export.name:
            remove(out_of(file) / kind / export.name)


def out_of(file: Path) -> Path:
    """The worklist's folder."""
    return file.parents[2]
