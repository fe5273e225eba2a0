"""An inbox's rows, kept from one run to the next so that only new or changed scans are scored."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..anatomy.chest import REVISION, Verdict
from ..device_owner import owning
from ..disk import digest, read_json, write_json
from ..errors import ScanError
from ..reader import open_source
from ..runs import claim_subfolder
from ..sampling.samplers import SAMPLERS
from ..sampling.table import STAGES
from ..scans.examined import examined_slices
from ..scans.find import find_scans
from ..scans.scan import Scan
from ..scans.source import Source
from ..workers import Workers
from .exporting import OWN_NAMES, Exporter, Scored, export, is_done
from .inbox import Inbox
from .pictures import Pictures, pictures_of
from .plan import ModelFacts, ScreenerPlan
from .policy import refusal
from .rows import (
    PICTURE_NAMES,
    PICTURES,
    Outcome,
    SavedRow,
    Screened,
    move_old_pictures,
    out_of,
    picture_files,
    row_file,
    write_row,
)


@dataclass(frozen=True, slots=True)
class WorklistRow:
    """What sorting needs. The rest stays on disk, so that memory does not grow with the worklist."""

    name: str
    short_name: str  # for pages
    file: Path
    decision: str
    kind: str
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
    state: Path,
    model: ScreenerPlan,
    paths: list[str],
    series: str | None,
    workers: Workers,
    exporters: dict[str, Exporter],
) -> Worklist:
    """Each row is a file in the folder `state`, written as soon as its scan is done. `exporters` are by format."""
    claim_subfolder(state.parent, PICTURES, PICTURE_NAMES)
    for kind in exporters:
        claim_subfolder(state.parent, kind, OWN_NAMES)
    move_old_pictures(state)
    sources = find_scans(paths, series, state / "folders.json", Workers(workers.count), keep=True, anonymous=True)
    files = {row_file(state, source): source for source in sources}
    todo = [source for file, source in files.items() if not _settled(file, source, model, list(exporters))]
    facts_file = state / f"model-facts-{digest(model.digest, _stage_revisions(), ModelFacts._fields)}.json"
    inbox, facts = Inbox(paths), read_json(facts_file)
    with owning(model.device, workers, lambda *request: model.screener().run_together(*request)) as owner:
        job = partial(_screen, replace(model, owner=owner), exporters)
        for source, done in workers.run(job, todo, "Screening scans", len(sources)):
            outcome, told = (_unreadable(done), None) if isinstance(done, ScanError) else done
            if told and not facts:
                write_json(facts_file, facts := told)
            write_row(row_file(state, source), source, inbox.shorten(source.name), model.digest, outcome)

    rows = _newest_keep_their_names([_row(file, saved, model) for file, saved in inbox.rows(state, files)])
    return Worklist(ModelFacts(*facts) if facts else replace(model, device="cpu").facts(), rows, len(todo))


def holds_decisions(state: Path) -> bool:
    rows = map(SavedRow.load, state.glob("rows/[!.]*.json"))
    return any(row and row.result.probabilities for row in rows)


def _stage_revisions() -> dict[str, int]:
    return {name: each.revision for name, each in (STAGES | SAMPLERS).items() if each.revision > 1}


def _settled(file: Path, source: Source, model: ScreenerPlan, formats: list[str]) -> bool:
    """A scan that could not be read is tried on every run: the fault may not lie in its bytes."""
    row = SavedRow.load(file)
    if row is None or not row.read or row.maker != (model.digest, REVISION, _stage_revisions()):
        return False
    if row.captions and not (row.columns and picture_files(file)["sheet"].exists()):
        return False
    if not all(kind in row.exports and is_done(row.exports[kind], out_of(file) / kind) for kind in formats):
        return False
    return not source.problem and row.listed == list(source.notes)  # both follow --series


def _row(file: Path, row: SavedRow, model: ScreenerPlan) -> WorklistRow:
    result, present, current = row.result, row.left is None, row.model == model.digest
    return WorklistRow(
        row.scan, row.short, file, result.decision, result.kind, result.suspicion, result.airless, present, current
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


def _screen(model: ScreenerPlan, exporters: dict[str, Exporter], source: Source) -> tuple[Outcome, ModelFacts]:
    facts = model.facts()
    try:
        with open_source(source) as scan:
            return _outcome(model, exporters, source, scan), facts
    except ScanError as error:
        return _unreadable(error), facts


def _outcome(model: ScreenerPlan, exporters: dict[str, Exporter], source: Source, scan: Scan) -> Outcome:
    result, images = model.screener().explain(scan)
    pictures = Pictures() if images is None else pictures_of(result, scan, images)
    screened = Screened(
        result.without_evidence(),
        read=True,
        captions=pictures.captions,
        columns=pictures.columns,
        aspect=pictures.aspect,
        first=pictures.first,
        spot=pictures.spot,
        further=pictures.further,
        sides=bool(scan.spacing),
        slices=len(scan),
        pixels=scan.digest(examined_slices(scan)),
        revision=REVISION,
        stages=_stage_revisions(),
    )
    origin, facts = digest(model.digest, REVISION, screened.stages, screened.pixels), model.facts()
    about = " ".join([f"The model was trained on {facts.training}.", *facts.warnings])
    scored = Scored(source, scan, result, origin, model.short_name, about)
    exports = {kind: export(exporter, scored) for kind, exporter in exporters.items()}
    return Outcome(screened, pictures.files, exports)


def _unreadable(error: ScanError) -> Outcome:
    return Outcome(Screened(refusal(Verdict("unreadable", str(error)))), {}, {})
