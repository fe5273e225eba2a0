"""An inbox's rows, kept from one run to the next so that only new or changed scans are scored."""

import os
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..disk import digest, drafting, file_digest, read_json, write_json
from ..errors import ErfError, ScanError
from ..scans.chest import Verdict
from ..scans.find import find_scans
from ..scans.read import read_source
from ..scans.source import Source
from ..workers import Workers
from .policy import Result, refusal
from .thumbnails import thumbnails

if TYPE_CHECKING:
    from .screener import Screener

VERSION = 1


@dataclass(frozen=True)
class Model:
    """A checkpoint as a worker is told of it, so that the main process never waits for torch."""

    path: Path
    digest: str
    sampler: str | None

    @lru_cache(maxsize=1)  # noqa: B019 (a process serves one model)
    def screener(self) -> "Screener":
        from .screener import Screener

        screener = Screener.load(self.path, self.sampler)
        if file_digest(self.path) != self.digest:
            raise ErfError(f"{self.path} changed during the run. Run again.")
        return screener

    def about(self) -> dict[str, Any]:
        screener = self.screener()
        return {
            "classes": screener.classes,
            "warnings": screener.warnings,
            "score": screener.policy.score,
            "max_miss": screener.policy.rule.max_miss,
        }


@dataclass(frozen=True, slots=True)
class Row:
    """What sorting needs. The rest stays on disk, so that memory does not grow with the worklist."""

    name: str
    file: Path
    decision: str
    healthy: str  # that class's name
    disease: float
    present: bool  # in this run's inbox
    current: bool  # scored by this run's checkpoint

    def load(self) -> dict[str, Any]:
        return read_json(self.file)


@dataclass(frozen=True)
class Worklist:
    about: dict[str, Any]
    rows: list[Row]
    fresh: int  # scans read in this run


def update_worklist(
    state: Path, checkpoint: Path, paths: list[str], sampler: str | None, series: str | None, workers: Workers
) -> Worklist:
    """Each row is a file in the folder `state`, written as soon as its scan is done."""
    model = Model(checkpoint.absolute(), file_digest(checkpoint), sampler)
    sources = find_scans(paths, series, state / "folders.json", Workers(workers.count))
    files = {_row_file(state, source): source for source in sources}
    todo = [source for file, source in files.items() if not _settled(read_json(file), model)]
    about_file = state / f"model-{model.digest}.json"
    about = read_json(about_file)
    for source, outcome in workers.run(partial(_screen, model), todo, "Screening scans", len(sources)):
        row, picture, told = (_unreadable(outcome), b"", None) if isinstance(outcome, ScanError) else outcome
        if told and not about:
            write_json(about_file, about := told)
        _write_row(_row_file(state, source), source, row | {"model": model.digest}, picture)

    rows, roots = [], tuple(os.path.abspath(path) + os.sep for path in paths)
    places = {(source.path, source.series.study if source.series else "") for source in sources}
    names, studies = {source.name for source in sources}, {study for _, study in places}
    for file in sorted(state.glob("rows/[!.]*.json")):
        row, present = read_json(file), files.get(file)
        if not present and (row is None or _superseded(row, places, studies, roots)):
            file.unlink()
            file.with_suffix(".jpg").unlink(missing_ok=True)
            continue
        name = present.name if present else row["scan"] + f" (earlier, {file.stem[:6]})" * (row["scan"] in names)
        names.add(name)
        probabilities = row["result"]["probabilities"]
        healthy, disease = next(iter(probabilities), ""), sum(list(probabilities.values())[1:])
        rows.append(
            Row(name, file, row["result"]["decision"], healthy, disease, bool(present), row["model"] == model.digest)
        )
    return Worklist(about or model.about(), rows, len(todo))


def _row_file(state: Path, source: Source) -> Path:
    return state / "rows" / f"{digest(source.fingerprint)}.json"


def _settled(row: dict[str, Any] | None, model: Model) -> bool:
    """A scan that could not be read is tried on every run: the fault may not lie in its bytes."""
    if row and row["version"] > VERSION:
        raise ErfError("the worklist was written by a newer ERF. Upgrade ERF, or use another --out.")
    return bool(row and row["model"] == model.digest and row["read"])


def _superseded(row: dict[str, Any], places: set[tuple[str, str]], studies: set[str], roots: tuple[str, ...]) -> bool:
    """Whether another row now stands for these files. The row of a scan that has left the inbox stays."""
    if (row["place"], row["study"]) in places:
        return True
    if not row["read"] and not os.path.exists(row["first_file"]):  # a half-made copy, since renamed
        return row["first_file"].endswith((".part", ".partial", ".tmp", ".crdownload", ".filepart"))
    # Its files are still in the inbox, but now belong to a series that has grown or been outranked.
    inside = (row["first_file"] + os.sep).startswith(roots) and os.path.exists(row["first_file"])
    return inside and (not row["study"] or row["study"] in studies)


def _screen(model: Model, source: Source) -> tuple[dict[str, Any], bytes, dict[str, Any]]:
    screener = model.screener()
    try:
        scan = read_source(source)
    except ScanError as error:
        return _unreadable(error), b"", model.about()
    result, images = screener.explain(scan)
    picture, captions = (b"", []) if images is None else thumbnails(result, images)
    row = {
        "result": asdict(result),
        "read": True,
        "captions": captions,
        "sides": bool(scan.spacing),
        "slices": len(scan.voxels),
    }
    return row, picture, model.about()


def _unreadable(error: ScanError) -> dict[str, Any]:
    result: Result = refusal(Verdict("unreadable", str(error)))
    return {"result": asdict(result), "read": False, "captions": []}


def _write_row(file: Path, source: Source, row: dict[str, Any], picture: bytes) -> None:
    if picture:
        with drafting(file.with_suffix(".jpg")) as draft:
            draft.write_bytes(picture)
    folder, names = source.parts[0]
    first = folder.path if folder.inner is not None else os.path.join(folder.path, names.partition("/")[0])
    origin = {"place": source.path, "first_file": first, "study": source.series.study if source.series else ""}
    write_json(file, {"version": VERSION, "scan": source.name} | origin | row)
