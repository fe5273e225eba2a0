"""A folder of scans, labelled by a table or by its folders' names."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import ErfError
from ..grouping import grouped
from ..scans.source import Source
from ..scans.volumes import SUFFIXES
from .cohort import Case, Cohort, Exclusion
from .table import Row, fold

ENDINGS = (*SUFFIXES, ".zip", ".dcm")


def join_table(sources: list[Source], rows: list[Row], roots: list[Path]) -> Cohort:
    """Give each scan its row. What cannot be joined is excluded by name, in both directions."""
    excluded, by_id = [], {}
    spellings = _spellings(row.label for row in rows)
    for same in grouped(rows, lambda row: _key(row.scan)):
        numbers = ", ".join(str(row.number) for row in same)
        name = f"row {numbers} ({same[0].scan})" if len(same) == 1 else f"rows {numbers} ({same[0].scan})"
        if not same[0].scan:
            excluded.append(Exclusion(name, "the row names no scan.", "row"))
            continue
        problem = "" if same[0].label else "the row has no label."
        if len({(fold(row.label), fold(row.patient)) for row in same}) > 1:
            problem = "the rows conflict in label or patient."
        elif len(same) > 1:
            excluded.append(Exclusion(name, "the row is repeated, and was counted once.", "row"))
        by_id[_key(same[0].scan)] = name, same[0], problem

    matches = [next(((key, place) for key, place in _names(s, roots) if key in by_id), None) for s in sources]
    places = defaultdict(set)
    for key, place in filter(None, matches):
        places[key].add(place)
    # A row that leaves its patient blank joins the patient of another scan with the same DICOM id.
    patients = _spellings(row.patient for row in rows)
    joined = [(_dicom_patient(s), by_id[match[0]][1]) for s, match in zip(sources, matches, strict=True) if match]
    stated = {dicom: row.patient for dicom, row in joined if dicom and row.patient}
    cases = []
    for source, match in zip(sources, matches, strict=True):
        if match is None:
            excluded.append(Exclusion(source.name, source.problem or "no row of the table names it."))
            continue
        name, row, problem = by_id[match[0]]
        if len(places[match[0]]) > 1:
            problem = "the row fits several folders or files. Give the path in the table."
        if problem:
            excluded.append(Exclusion(source.name, f"{name}: {problem}"))
        else:
            dicom = _dicom_patient(source)
            patient = row.patient or stated.get(dicom) or dicom or row.scan
            patient = patients.get(fold(patient), patient)
            cases.append(Case(source, patient, spellings[fold(row.label)], row.columns))
    unpadded = {key.lstrip("0") for s, m in zip(sources, matches, strict=True) if not m for key, _ in _names(s, roots)}
    for key in [key for key in by_id if key not in places]:
        hint = " Its leading zeros differ from a scan's: save the column as text." * (key.lstrip("0") in unpadded)
        excluded.append(Exclusion(by_id[key][0], f"the row matches no scan.{hint}", "row"))
    return Cohort(cases, excluded)


def class_folders(sources: list[Source], root: Path) -> Cohort:
    """ROOT/<class>/<patient or scan>/..."""
    paths = [Path(os.path.relpath(source.path, root)).parts for source in sources]
    labels = [path[0] for path in paths if len(path) > 1]
    if len(labels) <= len(sources) / 2 or not 1 < len(set(labels)) <= len(labels) / 2:
        raise ErfError(f"{root} is not sorted into folders named after classes. Give a table with --labels.")
    spellings, cases, excluded = _spellings(labels), [], []
    for source, path in zip(sources, paths, strict=True):
        if len(path) > 1:
            cases.append(Case(source, _dicom_patient(source) or "/".join(path[:2]), spellings[fold(path[0])]))
        else:
            excluded.append(Exclusion(source.name, source.problem or "it lies in no class's folder."))
    return Cohort(cases, excluded)


def _spellings(labels: Iterable[str]) -> dict[str, str]:
    """COVID and Covid are one class, under its commonest spelling."""
    return {fold(label): label for label, _ in reversed(Counter(labels).most_common())}


def _dicom_patient(source: Source) -> str:
    return fold(source.series.patient) if source.series else ""


def _key(text: str) -> str:
    key = fold(text).replace("\\", "/").removeprefix("./").strip("/")
    return next((key.removesuffix(ending) for ending in ENDINGS if key.endswith(ending)), key)


def _names(source: Source, roots: list[Path]) -> Iterator[tuple[str, str]]:
    """What a row may call the scan, most specific first, each with the place that it then means."""
    path, tops = Path(source.path), {Path(os.path.abspath(root)) for root in roots}
    names = []
    for place in (path, *path.parents):
        names.append([(_key("/".join(place.parts[i:])), str(place)) for i in range(len(place.parts))])
        if place in tops:
            break
    shared = source.name.endswith(("#" + source.parts[0][1].partition("/")[0],))  # a folder of many patients
    by_patient = [(_key(patient), "") for patient in filter(None, [_dicom_patient(source)])]
    if shared:
        yield _key(source.name.rpartition("/")[2]), source.name
        yield from by_patient
    yield from names[0]
    yield from by_patient
    for above in names[1:]:
        yield from above
