"""A folder of scans, labelled by a table or by its folders' names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import ErfError
from ..grouping import grouped
from ..scans.source import Source
from ..scans.volumes import SUFFIXES
from .cohort import Case, Cohort, Exclusion
from .columns import overlooked_patients
from .patients import identify
from .table import LabelRow, normalised

ENDINGS = (*SUFFIXES, ".zip", ".dcm")
MASKS = re.compile(r"labels(tr|ts)?|(lung_?|lesion_?|infection_?)?masks?|seg(s|mentations?)?|gt|annotations?")
MOST_LEVELS = 32  # of folders, that a row can name or lie above its scan


def join_table(sources: list[Source], rows: list[LabelRow], roots: list[Path], used: Collection[str] = ()) -> Cohort:
    """Give each scan its row. What cannot be joined is excluded by name, in both directions.

    `used` are further columns that the user has a use for.
    """
    cohort = _join(sources, rows, roots)
    if not cohort.cases and any(row.patient for row in rows):  # the files may bear the patients' ids instead
        by_patient = _join(sources, [row._replace(scan=row.patient) for row in rows], roots)
        cohort = by_patient if by_patient.cases else cohort
    settled = {*used, *(rows[0].settled if rows else ())}
    if name := overlooked_patients(cohort.cases, settled, [row.patient for row in rows if row.patient]):
        raise ErfError(
            f"the label table's column {name} looks like a patient id, and scans that share a value in it would "
            f"count as different patients. If it is one, add --patient_column '{name}'. If not, name the right "
            f"column, or say that each row is another person with --patient_column '{rows[0].settled[0]}'."
        )
    return cohort


def _join(sources: list[Source], rows: list[LabelRow], roots: list[Path]) -> Cohort:
    excluded, by_id = [], {}
    spellings = _spellings(row.label for row in rows)
    for same in grouped(rows, lambda row: _key(row.scan)):
        numbers = ", ".join(str(row.number) for row in same)
        name = f"row {numbers} ({same[0].scan})" if len(same) == 1 else f"rows {numbers} ({same[0].scan})"
        if not same[0].scan:
            excluded.append(Exclusion(name, "the row names no scan.", "row"))
            continue
        problem = "" if same[0].label else "the row has no label."
        if len({(normalised(row.label), normalised(row.patient)) for row in same}) > 1:
            problem = "the rows conflict in label or patient."
        elif len(same) > 1:
            excluded.append(Exclusion(name, "the row is repeated, and was counted once.", "row"))
        by_id[_key(same[0].scan)] = name, same[0], problem

    matches = [next(((key, place) for key, place in _names(s, roots) if key in by_id), None) for s in sources]
    places, masks = defaultdict(set), set()
    for key, place in filter(None, matches):
        places[key].add(place)
    for found in places.values():  # a mask often bears its scan's name, in a folder of masks
        if (own := {place for place in found if MASKS.fullmatch(Path(place).parent.name.casefold())}) != found:
            masks |= own
            found -= own
    patients, cases = {_patient_key(row): row.patient for row in reversed(rows)}, []
    for source, match in zip(sources, matches, strict=True):
        if match is None:
            excluded.append(Exclusion(source.name, source.problem or "no row of the table names it."))
            continue
        name, row, problem = by_id[match[0]]
        if match[1] in masks:
            problem = "it lies in a folder of masks, and the row fits a scan too."
        elif len(places[match[0]]) > 1:
            problem = "the row fits several folders or files. Give the path in the table."
        if problem:
            excluded.append(Exclusion(source.name, f"{name}: {problem}"))
        else:
            patient = patients[_patient_key(row)] or row.scan
            label = spellings[normalised(row.label)]
            cases.append(Case(source, patient, label, row.columns, assumed=not row.patient, findings=row.findings))
    unpadded = {key.lstrip("0") for s, m in zip(sources, matches, strict=True) if not m for key, _ in _names(s, roots)}
    for key in [key for key in by_id if key not in places]:
        reason = "the row matches no scan."
        if key.lstrip("0") in unpadded:
            reason += " Its leading zeros differ from a scan's: save the column as text."
        excluded.append(Exclusion(by_id[key][0], reason, "row"))
    return Cohort(identify(cases), excluded)


def class_folders(sources: list[Source], root: Path) -> Cohort:
    """ROOT/<class>/<patient or scan>/..."""
    paths = [Path(os.path.relpath(source.path, root)).parts for source in sources]
    labels = [path[0] for path in paths if len(path) > 1]
    if len(labels) <= len(sources) / 2 or not 1 < len(set(labels)) <= len(labels) / 2:
        raise ErfError(f"{root} is not sorted into folders named after classes. Give a table with --labels.")
    spellings, cases, excluded = _spellings(labels), [], []
    for source, path in zip(sources, paths, strict=True):
        if len(path) > 1:
            cases.append(Case(source, "/".join(path[:2]), spellings[normalised(path[0])], assumed=True))
        else:
            excluded.append(Exclusion(source.name, source.problem or "it lies in no class's folder."))
    cases = identify(cases)
    folders = [case.patient for case in cases if case.assumed]
    if len(set(folders)) < len(folders):  # some hold several scans, so they are patients' folders
        cases = [replace(case, assumed=False) for case in cases]
    return Cohort(cases, excluded)


def unlabelled(sources: list[Source]) -> Cohort:
    return Cohort(identify([Case(source, source.name, "", assumed=True) for source in sources]))


def _spellings(labels: Iterable[str]) -> dict[str, str]:
    """COVID and Covid are one class, under its commonest spelling."""
    return {normalised(label): label for label, _ in reversed(Counter(labels).most_common())}


def _patient_key(row: LabelRow) -> str:
    """A spreadsheet drops the leading zeros of some rows' ids. To join two people is harmless, to part one is not."""
    key = normalised(row.patient)
    return str(int(key)) if key.isdecimal() and row.patient != row.scan else key


def _key(text: str) -> str:
    key = normalised(text).replace("\\", "/").removeprefix("./").strip("/")
    return next((key.removesuffix(ending) for ending in ENDINGS if key.endswith(ending)), key)


def _names(source: Source, roots: list[Path]) -> Iterator[tuple[str, str]]:
    """What a row may call the scan, most specific first, each with the place that it then means."""
    path, tops = Path(source.path), {Path(os.path.abspath(root)) for root in roots}
    series = source.series
    by_patient = [(_key(series.patient), "")] if series and series.patient else []
    if source.name.endswith("#" + source.parts[0][1].partition("/")[0]):  # a folder of many patients
        yield _key(source.name.rpartition("/")[2]), source.name
        yield from by_patient
    for place in (path, *path.parents[:MOST_LEVELS]):
        keys = [_key("/".join(place.parts[i:])) for i in range(len(place.parts))[-MOST_LEVELS:]]
        yield from ((key, str(place)) for key in keys)
        if place == path:
            yield from ((key.removesuffix("_0000"), str(place)) for key in keys)  # nnU-Net's first channel
            yield from by_patient
        if place in tops:
            break
    if series:
        yield from ((_key(name), series.study) for name in (series.uid, series.study, series.accession) if name)
