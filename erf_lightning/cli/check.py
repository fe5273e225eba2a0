"""`erf check`."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..anatomy.chest import judge_chest
from ..anatomy.likeness import sketch
from ..anatomy.profile import lung_profile
from ..cohorts.answers import LEAST_PATIENTS
from ..cohorts.classes import HEALTHY_NAMES
from ..cohorts.cohort import Cohort, class_counts
from ..cohorts.labelled import class_folders, join_table
from ..cohorts.patients import copy_sets, with_copies
from ..errors import ErfError, ScanError, some
from ..grouping import grouped
from ..reader import read_source
from ..scans.find import find_scans
from ..scans.source import Source
from ..workers import Workers
from .arguments import add_labels, label_rows, scans_parser


def check(argv: list[str], **about: str) -> int:
    parser = scans_parser(**about)
    add_labels(parser)
    parser.add_argument("--json", action="store_true", help="print one object for each scan, and the summary to stderr")
    args = parser.parse(argv)
    table, findings = label_rows(args)
    workers, roots = Workers(args.workers), [Path(path) for path in args.scans]
    sources = find_scans(roots, args.series, workers=workers, keep=True)
    cohort = join_table(sources, table, roots) if table is not None else None
    if cohort is None and len(roots) == 1:
        with suppress(ErfError):
            cohort = class_folders(sources, roots[0])

    found = {source.name: result for source, result in workers.run(_examine, sources, "Checking scans")}
    rows = [{"scan": source.name} | _or_unreadable(found.pop(source.name), source) for source in sources]
    sets = copy_sets([row.get("digest", row["scan"]) for row in rows], [row.pop("sketch", "") for row in rows])
    copies = {row["scan"]: number for row, number in zip(rows, sets, strict=True)}
    cohort = cohort and replace(
        cohort, cases=with_copies(cohort.cases, [copies[case.source.name] for case in cohort.cases])
    )
    cases = {case.source.name: case for case in cohort.cases} if cohort else {}
    for row in rows:
        if case := cases.get(row["scan"]):
            row |= {"label": case.label, "patient": case.patient}
        print(json.dumps(row) if args.json else _line(row))
    print("", *_summary(rows, copies, cohort, findings), sep="\n", file=sys.stderr if args.json else sys.stdout)
    return 0 if any(source.files for source in sources) else 1


def _examine(source: Source) -> dict[str, Any]:
    scan = read_source(source)
    verdict = judge_chest(scan, lung_profile(scan))
    facts = {"notes": scan.notes, "shape": scan.shape, "format": scan.acquisition.format, "digest": scan.digest()}
    facts["sketch"] = sketch(scan) if verdict.scored else ""
    return verdict._asdict() | facts | ({"series": source.series.number} if source.series else {})


def _or_unreadable(result: dict[str, Any] | ScanError, source: Source) -> dict[str, Any]:
    if isinstance(result, ScanError):
        return {"status": "unreadable", "reason": str(result), "notes": list(source.notes)}
    return result


def _line(row: dict[str, Any]) -> str:
    facts = [" x ".join(map(str, row.get("shape", ()))), row.get("format", "").partition(",")[0]]
    facts += [f"series {row['series']}" if row.get("series") else "", row.get("label", "")]
    # What is assumed of every image stack is said once, in the summary.
    remarks = [row["reason"], *(note for note in row["notes"] if not note.startswith("Assumed"))]
    return f"{row['status']:11}{row['scan']}  {', '.join(filter(None, facts))}  {' '.join(remarks).strip()}".rstrip()


def _summary(
    rows: list[dict[str, Any]], copies: dict[str, int], cohort: Cohort | None, findings: list[str]
) -> Iterator[str]:
    counts, fixes = Counter(row["status"] for row in rows), []
    yield f"{len(rows)} scans: {', '.join(f'{count} {status}' for status, count in counts.most_common())}."
    for note, count in Counter(note for row in rows for note in row["notes"] if note.startswith("Assumed")).items():
        yield f"{count} scans: {note}"

    def named(status: str) -> str:
        return some(row["scan"] for row in rows if row["status"] == status)

    if counts["unreadable"]:
        fixes.append(f"Export or copy the {counts['unreadable']} unreadable scans again: {named('unreadable')}.")
    if cohort is not None:
        yield f"Labelled: {class_counts(cohort.cases) or 'none'}."
        if assumed := sum(case.assumed for case in cohort.cases):
            yield f"Nothing names the patient of {assumed} scans, so ERF assumes one scan each. A patient column would."
        yield from (f"Not joined: {item.name}: {item.reason}" for item in cohort.excluded)
        if cohort.excluded:
            fixes.append(
                f"Mend the {len(cohort.excluded)} rows and scans that did not join: "
                f"{some(item.name for item in cohort.excluded)}."
            )
    sets = [same for same in grouped(rows, lambda row: copies[row["scan"]]) if len(same) > 1]
    for same in sets:
        kind = "Same pixels" if len({row["digest"] for row in same}) == 1 else "Near copies"
        yield f"{kind}: {', '.join(row['scan'] for row in same)}"
        if len({row["label"] for row in same if "label" in row}) > 1:
            fixes.append(f"Give one label to the copies {some(row['scan'] for row in same)}.")
    if sets:
        fixes.append(f"Remove the copies in {len(sets)} sets of duplicates. Until then, each set shares a fold.")
    if counts["unsuitable"]:
        fixes.append(f"Replace the {counts['unsuitable']} unsuitable scans: {named('unsuitable')}.")
    parts = [row for row in rows if row["status"] == "incomplete"]
    if sum(row["extent"] == "excerpt" for row in parts) > (counts["ok"] + len(parts)) / 2:
        yield "Most scans are excerpts: image stacks of part of a chest. A model of them can clear only their like."
        parts = [row for row in parts if row["extent"] != "excerpt"]
    if parts:
        fixes.append(
            f"Replace the {len(parts)} incomplete scans, which are never cleared: {some(row['scan'] for row in parts)}."
        )
    for name in findings if cohort else []:
        sides = Counter(present for present, _ in {(c.findings.get(name), c.patient) for c in cohort.cases})  # type: ignore[union-attr]
        if min(sides[True], sides[False]) < LEAST_PATIENTS:
            fixes.append(
                f"Label more for {name}: {sides[True]} patients have it and {sides[False]} do not, "
                f"and it takes {LEAST_PATIENTS} of each."
            )
    labels = {case.label for case in cohort.cases} if cohort else set()
    if cohort and len(labels) < 2:
        fixes.append("Training needs two classes or more.")
    elif cohort and not cohort.cases[0].findings and sum(label.casefold() in HEALTHY_NAMES for label in labels) != 1:
        yield f"When you train, name the healthy class with --negative: one of {some(sorted(labels))}."
    yield "Fix first:" if fixes else "Nothing to fix."
    yield from (f"  {number}. {fix}" for number, fix in enumerate(fixes, 1))
