"""An inbox's rows, kept from one run to the next so that only new or changed scans are scored."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..anatomy.chest import REVISION, Verdict
from ..device_owner import Owner, owning
from ..disk import digest, file_digest, read_json, write_json
from ..errors import ErfError, ScanError
from ..reader import read_source
from ..sampling.samplers import SAMPLERS
from ..sampling.table import STAGES
from ..scans.find import find_scans
from ..scans.source import Source
from ..workers import Workers
from .inbox import Inbox
from .policy import refusal
from .rows import SavedRow, Screened, row_file, write_row
from .thumbnails import heat_of, thumbnails

if TYPE_CHECKING:
    from .screener import Screener


class ModelFacts(NamedTuple):
    """What the page says of the model."""

    classes: list[str]
    warnings: list[str]
    max_miss: float
    maps: bool  # whether it gives them


@dataclass(frozen=True)
class ScreenerPlan:
    """A checkpoint as a worker is told of it, so that the main process never waits for torch."""

    path: Path | None  # of the checkpoint; None for the built-in detector
    digest: str
    sampler: str | None
    device: str | None
    owner: Owner | None = None

    @lru_cache(maxsize=1)  # noqa: B019 (a process serves one model)
    def screener(self) -> "Screener":
        from .screener import Screener

        screener = Screener.load(self.path, self.sampler, "cpu" if self.owner else self.device)
        screener.networks.owner = self.owner
        if self.path and file_digest(self.path) != self.digest:
            raise ErfError(f"{self.path} changed during the run. Run again.")
        return screener

    def facts(self) -> ModelFacts:
        screener = self.screener()
        return ModelFacts(
            screener.classes, screener.warnings, screener.policy.rule.max_miss, screener.checkpoint.recipe.patches
        )


@dataclass(frozen=True, slots=True)
class WorklistRow:
    """What sorting needs. The rest stays on disk, so that memory does not grow with the worklist."""

    name: str
    short_name: str  # for pages
    file: Path
    decision: str
    healthy: str  # that class's name
    suspicion: float
    airless: bool
    present: bool  # in this run's inbox
    current: bool  # scored by this run's checkpoint

    @property
    def rank(self) -> tuple[bool, float, str]:
        """The most urgent sorts first."""
        return not self.airless, -self.suspicion, self.name

    def load(self) -> SavedRow:
        saved = SavedRow.load(self.file)
        assert saved
        return saved


@dataclass(frozen=True)
class Worklist:
    model: ModelFacts
    rows: list[WorklistRow]
    fresh: int  # scans read in this run


def update_worklist(
    state: Path, model: ScreenerPlan, paths: list[str], series: str | None, workers: Workers
) -> Worklist:
    """Each row is a file in the folder `state`, written as soon as its scan is done."""
    sources = find_scans(paths, series, state / "folders.json", Workers(workers.count), anonymous=True)
    files = {row_file(state, source): source for source in sources}
    todo = [source for file, source in files.items() if not _settled(SavedRow.load(file), source, model)]
    facts_file = state / f"model-facts-{digest(model.digest, _stage_revisions())}.json"
    inbox, facts = Inbox(paths), read_json(facts_file)
    with owning(model.device, workers, lambda *request: model.screener().run_together(*request)) as owner:
        job = partial(_screen, replace(model, owner=owner))
        for source, outcome in workers.run(job, todo, "Screening scans", len(sources)):
            screened, picture, told = (_unreadable(outcome), b"", None) if isinstance(outcome, ScanError) else outcome
            if told and not facts:
                write_json(facts_file, facts := told)
            write_row(row_file(state, source), source, inbox.shorten(source.name), model.digest, screened, picture)

    rows = _newest_keep_their_names([_row(file, saved, model) for file, saved in inbox.rows(state, files)])
    return Worklist(ModelFacts(*facts) if facts else replace(model, device="cpu").facts(), rows, len(todo))


def holds_decisions(state: Path) -> bool:
    rows = map(SavedRow.load, state.glob("rows/[!.]*.json"))
    return any(row and row.result.probabilities for row in rows)


def _stage_revisions() -> dict[str, int]:
    return {name: each.revision for name, each in (STAGES | SAMPLERS).items() if each.revision > 1}


def _settled(row: SavedRow | None, source: Source, model: ScreenerPlan) -> bool:
    """A scan that could not be read is tried on every run: the fault may not lie in its bytes."""
    if (
        row is None
        or not row.read
        or (row.model, row.revision, row.stages) != (model.digest, REVISION, _stage_revisions())
    ):
        return False
    return not source.problem and row.listed == list(source.notes)  # both follow --series


def _row(file: Path, row: SavedRow, model: ScreenerPlan) -> WorklistRow:
    result, present, current = row.result, row.left is None, row.model == model.digest
    healthy = next(iter(result.probabilities), "")
    return WorklistRow(
        row.scan, row.short, file, result.decision, healthy, result.suspicion, result.airless, present, current
    )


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


def _screen(model: ScreenerPlan, source: Source) -> tuple[Screened, bytes, ModelFacts]:
    screener = model.screener()
    try:
        scan = read_source(source)
    except ScanError as error:
        return _unreadable(error), b"", model.facts()
    result, images = screener.explain(scan)
    picture, captions = (b"", []) if images is None else thumbnails(result, images, heat_of(result, scan))
    screened = Screened(
        replace(result, evidence=None),
        True,
        captions,
        bool(scan.spacing),
        len(scan),
        scan.digest(),
        REVISION,
        _stage_revisions(),
    )
    return screened, picture, model.facts()


def _unreadable(error: ScanError) -> Screened:
    return Screened(refusal(Verdict("unreadable", str(error))))
