"""`erf compare --runs`: two finished runs, from their predictions.csv, on the scans that both scored."""

import csv
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..cohorts.answers import classes_of, finding_of
from ..disk import write_json, write_text
from ..errors import ErfError
from ..evaluation.metrics import REVIEW, Outcomes
from ..evaluation.paired import MEASURES, paired
from ..grouping import linked
from ..wording import decimal, signed
from .markdown import escaped, markdown_table
from .spreadsheet import as_cell

Row = dict[str, str]
METHOD = (
    "Each difference is the second less the first, with an interval from 1,000 resamples of patients. It does not "
    "cover the variation between training runs. Sensitivity and specificity are by the most probable class."
)


class Run(NamedTuple):
    table: Path
    classes: list[str]  # as the table's cells spell them, the healthy one first
    columns: list[str]  # of their probabilities; a finding among several has one
    rows: list[Row]  # of the scans that were scored

    def diseased(self, row: Row) -> bool:
        return row["label"].casefold() != self.classes[0].casefold()


def read_run(folder: Path) -> dict[str, Run]:
    """By finding. A run of one label is under its finding's name, if it has one, and otherwise under ""."""
    table = folder / "predictions.csv"
    remedy = "Give the --out of a finished `erf cv` or `erf test`."
    if not table.is_file():
        raise ErfError(f"{folder} holds no predictions.csv. {remedy}")
    with table.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = list(reader := csv.DictReader(file))
        header = list(reader.fieldnames or [])
    columns = [name for name in header if name.startswith("p_")]
    findings = [name[2:] for name in columns if {f"label_{name[2:]}", f"decision_{name[2:]}"} <= set(header)]
    if not (findings or len(columns) > 1) or not {"scan", "decision", "label", "patient"} <= set(header):
        raise ErfError(f"{table} has no labels and probabilities as ERF writes them. {remedy}")
    rows, classes = [row for row in rows if row[columns[0]]], [name[2:] for name in columns]
    if findings:
        return {name: _of_finding(table, rows, name) for name in findings}
    return {finding_of(classes): Run(table, list(map(as_cell, classes)), columns, rows)}


def _of_finding(table: Path, rows: list[Row], finding: str) -> Run:
    classes, own = list(map(as_cell, classes_of(finding))), []
    for row in (row for row in rows if row[f"label_{finding}"] in ("0", "1")):
        decision = classes[0] if row[f"decision_{finding}"] == "cleared" else row[f"decision_{finding}"]
        own.append(row | {"label": classes[int(row[f"label_{finding}"])], "decision": decision})
    return Run(table, classes, [f"p_{finding}"], own)


def write_runs(first: dict[str, Run], second: dict[str, Run], out: Path) -> str:
    """Returns the Markdown."""
    if len(first) == len(second) == 1:
        summary, text = _compared(*first.values(), *second.values())  # type: ignore[call-arg]
    elif common := [name for name in first if name in second]:
        parts = {name: _compared(first[name], second[name]) for name in common}
        summary = {"findings": {name: values for name, (values, _) in parts.items()}}
        text = "\n\n".join(f"# {escaped(name)}\n\n{own}" for name, (_, own) in parts.items())
    else:
        raise ErfError("the two runs have no finding in common. Compare runs on the same columns.")
    write_json(out / "runs.json", {"version": 1} | summary, indent=1)
    write_text(out / "tables.md", (text := f"{text}\n\n{METHOD}") + "\n")
    return text


def _compared(first: Run, second: Run) -> tuple[dict[str, Any], str]:
    common = _common(first, second)
    pairs = [(a, b) for a, b in common if first.diseased(a) == second.diseased(b)]
    if not pairs:
        cause = "disagree on every scan's label" if common else "scored no scan in common"
        raise ErfError(f"the two runs {cause}. Compare runs on the same patients, with the same healthy class.")
    patients = np.array(linked([[(0, a["patient"]), (1, b["patient"])] for a, b in pairs]))
    before, after = ([pair[side] for pair in pairs] for side in (0, 1))
    found = paired(_outcomes(first, before, patients), _outcomes(second, after, patients))
    names, notes = [str(run.table.parent) for run in (first, second)], _differences(first, second, common, pairs)
    summary: dict[str, Any] = {"runs": names, "scans": len(pairs), "patients": int(patients.max()) + 1}
    ranking = found["auroc"]
    summary |= {"auroc": ranking["values"], "auroc_difference": ranking["difference"], "interval": ranking["interval"]}
    table = markdown_table(
        [
            {"Measure": MEASURES[name], "First": decimal(row["values"][0]), "Second": decimal(row["values"][1])}
            | {"Difference": signed(row["difference"]), "95% interval": " to ".join(map(signed, row["interval"] or []))}
            | {"The second is": row["verdict"]}
            for name, row in found.items()
        ]
    )
    title = f"## {escaped(names[1])} (second) against {escaped(names[0])} (first)"
    text = "\n\n".join([title, f"On {len(pairs)} scans of {summary['patients']} patients.", *notes, table])
    return summary | {"measures": found, "notes": notes}, text


def _common(first: Run, second: Run) -> list[tuple[Row, Row]]:
    """Paired by their pixels, since two hospitals both have a scan 0001. Failing that, by their whole names."""
    pairs, left, right = list[tuple[Row, Row]](), first.rows, second.rows
    for keys in (("pixels", "scan"), ("pixels",), ("scan",)):
        waiting: dict[tuple[str, ...], list[Row]] = {}
        for row in reversed(right):
            waiting.setdefault(_key(row, keys), []).append(row)
        for row in left:
            if all(key := _key(row, keys)) and waiting.get(key):
                pairs.append((row, waiting[key].pop()))
        if keys == ("pixels",) and not pairs and all("pixels" in run.rows[0] for run in (first, second)):
            break  # other scans under the same names
        taken = {id(row) for pair in pairs for row in pair}
        left, right = ([row for row in rows if id(row) not in taken] for rows in (left, right))
    return pairs


def _key(row: Row, keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(row.get(name, "") for name in keys)


def _differences(first: Run, second: Run, common: list[tuple[Row, Row]], pairs: list[tuple[Row, Row]]) -> list[str]:
    """All else that differs between the runs."""
    notes = []
    if any(only := [len(run.rows) - len(common) for run in (first, second)]):
        notes.append(f"The scans differ: {only[0]} of the first alone, and {only[1]} of the second, are left out.")
    if opposed := len(common) - len(pairs):
        notes.append(f"The labels differ: {opposed} scans that are healthy in only one run are left out.")
    if renamed := sum(a["label"].casefold() != b["label"].casefold() for a, b in pairs):
        notes.append(f"The labels differ in name on {renamed} scans. Only healthy against diseased is compared.")
    folds = {(a.get("fold"), b.get("fold")) for a, b in pairs}
    if None in (one := next(iter(folds))) and any(one):
        notes.append("The folds differ: one run is a test of a single model, and the other a cross-validation.")
    elif any(len({pair[side] for pair in folds}) < len(folds) for side in (0, 1)):
        notes.append("The folds differ, so a part of any difference may come from who was trained on.")
    if not all(a.get("pixels") and a["pixels"] == b.get("pixels") for a, b in pairs):
        notes.append("Some scans were paired by name alone: their pixels differ, or a run did not record them.")
    return notes


def _outcomes(run: Run, rows: list[Row], patients: np.ndarray) -> Outcomes:
    try:
        probabilities = np.array([[float(row[name]) for name in run.columns] for row in rows])
    except (TypeError, ValueError) as error:
        raise ErfError(f"{run.table} has a probability that is no number. Repeat that run.") from error
    if len(run.columns) == 1:
        probabilities = np.c_[1 - probabilities, probabilities]
    decisions = np.array([{"review": REVIEW, run.classes[0]: 0}.get(row["decision"], 1) for row in rows])
    return Outcomes(np.array(list(map(run.diseased, rows)), int), patients, 0 * patients, probabilities, decisions, {})
