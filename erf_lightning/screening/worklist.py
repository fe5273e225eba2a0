"""An inbox's rows, kept from one run to the next so that only new or changed scans are scored."""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..anatomy.chest import REVISION, Verdict
from ..disk import digest, file_digest, read_json, write_json
from ..errors import ErfError, ScanError
from ..reader import read_source
from ..sampling.table import STAGES
from ..scans.find import find_scans
from ..scans.source import Source
from ..workers import Workers
from .inbox import Inbox
from .policy import Result, refusal
from .rows import VERSION, read_row, row_file, write_row
from .thumbnails import thumbnails

if TYPE_CHECKING:
    from .screener import Screener


@dataclass(frozen=True)
class CheckpointFile:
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
class WorklistRow:
    """What sorting needs. The rest stays on disk, so that memory does not grow with the worklist."""

    name: str
    short_name: str  # for pages
    file: Path
    decision: str
    healthy: str  # that class's name
    disease: float
    present: bool  # in this run's inbox
    current: bool  # scored by this run's checkpoint

    def load(self) -> dict[str, Any]:
        return read_row(self.file) or {}


@dataclass(frozen=True)
class Worklist:
    about: dict[str, Any]
    rows: list[WorklistRow]
    fresh: int  # scans read in this run


def update_worklist(
    state: Path, checkpoint: Path, paths: list[str], sampler: str | None, series: str | None, workers: Workers
) -> Worklist:
    """Each row is a file in the folder `state`, written as soon as its scan is done."""
    model = CheckpointFile(checkpoint.absolute(), file_digest(checkpoint), sampler)
    sources = find_scans(paths, series, state / "folders.json", Workers(workers.count), anonymous=True)
    files = {row_file(state, source): source for source in sources}
    todo = [source for file, source in files.items() if not _settled(read_row(file), source, model)]
    about_file = state / f"model-{digest(model.digest, VERSION, _stage_revisions())}.json"
    about = read_json(about_file)
    for source, outcome in workers.run(partial(_screen, model), todo, "Screening scans", len(sources)):
        row, picture, told = (_unreadable(outcome), b"", None) if isinstance(outcome, ScanError) else outcome
        if told and not about:
            write_json(about_file, about := told)
        write_row(row_file(state, source), source, row | {"model": model.digest}, picture)

    rows = [_row(file, row, model) for file, row in Inbox(paths).rows(state, files)]
    return Worklist(about or model.about(), _newest_keep_their_names(rows), len(todo))


def _stage_revisions() -> dict[str, int]:
    return {name: stage.revision for name, stage in STAGES.items()}


def _settled(row: dict[str, Any] | None, source: Source, model: CheckpointFile) -> bool:
    """A scan that could not be read is tried on every run: the fault may not lie in its bytes."""
    if row is None or not row["read"] or row["model"] != model.digest or row.get("revision") != REVISION:
        return False
    if row.get("stages") != _stage_revisions():
        return False
    return not source.problem and row["listed"] == list(source.notes)  # both follow --series


def _row(file: Path, row: dict[str, Any], model: CheckpointFile) -> WorklistRow:
    probabilities = row["result"]["probabilities"]
    healthy, disease = next(iter(probabilities), ""), sum(list(probabilities.values())[1:])
    decision, current = row["result"]["decision"], row["model"] == model.digest
    return WorklistRow(row["scan"], row["short"], file, decision, healthy, disease, "left" not in row, current)


def _newest_keep_their_names(rows: list[WorklistRow]) -> list[WorklistRow]:
    """`rows` begin with the inbox's, and go on with those that left it last."""
    names, short_names, named = set(), set(), []
    for row in rows:
        mark = "" if row.present else f" (earlier, {row.file.stem[:6]})"
        name = row.name + mark if row.name in names else row.name
        short_name = row.short_name + mark if row.short_name in short_names else row.short_name
        named.append(replace(row, name=name, short_name=short_name))
        names.add(row.name)
        short_names.add(row.short_name)
    return named


def _screen(model: CheckpointFile, source: Source) -> tuple[dict[str, Any], bytes, dict[str, Any]]:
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
        "revision": REVISION,
        "stages": _stage_revisions(),
        "pixels": scan.digest(),
        "captions": captions,
        "sides": bool(scan.spacing),
        "slices": len(scan),
    }
    return row, picture, model.about()


def _unreadable(error: ScanError) -> dict[str, Any]:
    result: Result = refusal(Verdict("unreadable", str(error)))
    return {"result": asdict(result), "read": False, "captions": []}
