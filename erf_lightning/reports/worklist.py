"""The worklist's two files: predictions.csv and report.html."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..anatomy.chest import REVISION
from ..screening.plan import ScreenerPlan
from ..screening.policy import KINDS, Result
from ..screening.rows import PICTURES, SavedRow, picture_files
from ..screening.worklist import Worklist, WorklistRow
from ..wording import decimal
from .page import data_url, model_name, now, write_page
from .spreadsheet import write_predictions
from .worklist_row import page_row

MOST_EMBEDDED_BYTES = 15_000_000  # of pictures, which become 20 MB of text: a page that mail still takes
FOR_RESEARCHERS = re.compile(r" \(AUROC [^)]*\)")


def write_worklist(worklist: Worklist, model: ScreenerPlan, out: Path) -> Counter[str]:
    """Returns how many scans of each kind are in the inbox."""
    rows = sorted(worklist.rows, key=lambda row: (not row.present, list(KINDS).index(row.kind), row.rank))
    counts = Counter(row.kind for row in rows if row.present)
    classes, findings = worklist.model.classes, bool(worklist.model.findings)
    write_predictions(out / "predictions.csv", classes, _lines(rows), ["scored_at", "in_inbox"], findings=findings)
    script = files(__package__).joinpath("templates/worklist.js").read_text("utf-8")
    write_page(
        out / "report.html",
        "worklist.html",
        rows=_page_rows(rows, ranked=not worklist.model.classes),
        counts=counts,
        total=len(rows),
        kinds=KINDS,
        model=worklist.model,
        name=model_name(model.path, model.digest) if model.path else "the built-in detector",
        warnings=[FOR_RESEARCHERS.sub("", text) for text in worklist.model.warnings],
        made=now(),
        folder=PICTURES,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return counts


def _lines(rows: list[WorklistRow]) -> Iterator[tuple[str, Result, dict[str, Any]]]:
    for row in rows:
        saved = row.load()
        more = {"scored_at": saved.scored_at, "in_inbox": str(row.present).lower()}
        yield row.name, _result(row, saved), more | {"series": saved.series, "accession": saved.accession}


def _page_rows(rows: list[WorklistRow], ranked: bool) -> Iterator[dict[str, Any]]:
    """The most urgent scans' pictures go into the page, and the others are loaded from beside it when asked for."""
    room = MOST_EMBEDDED_BYTES
    for row in rows:
        saved = row.load()
        paths = {name: path for name, path in picture_files(row.file, saved).items() if path.exists()}
        room -= sum(path.stat().st_size for path in paths.values())
        pictures = {
            name: data_url(path.read_bytes(), "png" if path.suffix == ".png" else "jpeg")
            if room >= 0
            else f"{PICTURES}/{path.name}"
            for name, path in paths.items()
        }
        yield page_row(row, replace(saved, result=_result(row, saved)), pictures, ranked)


def _result(row: WorklistRow, saved: SavedRow) -> Result:
    remarks = [saved.result.reason]
    if not row.current and saved.result.opacity is not None:
        remarks.append(f"From the built-in detector, at {decimal(saved.result.opacity)}: the scan has left the inbox.")
    elif not row.current:
        remarks.append("From an earlier checkpoint: the scan has left the inbox.")
    if saved.read and saved.revision != REVISION:
        remarks.append("Judged by an earlier ERF, whose checks for missing lung were weaker: screen it again.")
    unexported = [f"Not exported to {kind}/: {each.problem}" for kind, each in saved.exports.items() if each.problem]
    return replace(saved.result, reason=" ".join(remarks).strip(), notes=saved.result.notes + unexported)
