"""cohort.json: a store's latest cohort, which lets training go on without the source files."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace

from ..cohorts.cohort import Case, Cohort
from ..cohorts.columns import only_used, overlooked_patients
from ..cohorts.patients import dicom_id, identify
from ..cohorts.table import BLANK, HEADERS, bare, normalised
from ..disk import DRAFT, digest, read_json, remove, write_json
from ..grouping import linked
from .store import VERSION, Store


def saved_listing(store: Store) -> Cohort | None:
    saved = read_json(store.path / "cohort.json")
    if not saved:
        return None
    cohort = Cohort.from_plain(saved)
    return cohort if "root" in saved else _from_version_1(cohort)


def saved_groups(store: Store) -> list[str]:
    """The stages that the latest build used. `erf-cache prune` keeps these."""
    return (read_json(store.path / "cohort.json") or {}).get("groups", [])


def saved_samples(store: Store) -> dict[str, str]:
    """The names of the latest build's samples, by those of their scans' slices, where the two differ."""
    return read_json(store.path / "samples.json") or {}


def save_samples(store: Store, keys: Iterable[tuple[str, str]]) -> None:
    if (samples := {scan: sample for scan, sample in keys if sample != scan}) != saved_samples(store):
        write_json(store.path / "samples.json", samples)


def save_listing(store: Store, cohort: Cohort, groups: list[str], columns: Collection[str] = ()) -> None:
    """Of the table's other columns, only `columns` and the site are written."""
    listing = only_used(cohort, columns).plain() | {"groups": groups}
    if digest(read_json(store.path / "cohort.json")) != digest(listing):
        write_json(store.path / "cohort.json", listing)
    if store.version < VERSION:
        for draft in store.path.glob(f"{DRAFT}*"):  # a listing whose writing was cut off
            remove(draft)
        store.mark_current()


def upgrade(store: Store, columns: Collection[str] = ()) -> None:
    """For a command that writes to a store and lists no cohort of its own."""
    if store.version < VERSION and (cohort := saved_listing(store)):
        save_listing(store, cohort, saved_groups(store), columns)


def _from_version_1(cohort: Cohort) -> Cohort:
    """That version kept every column, knew few headers for the patient's, and did not record the folder."""

    def restated(case: Case) -> Case:
        if not case.columns:
            return case
        cells = {bare(name): value for name, value in case.columns.items() if normalised(value) not in BLANK}
        scan, patient = (next((cells[n] for n in HEADERS[role] if n in cells), "") for role in ("scan", "patient"))
        if case.patient not in (scan, dicom_id(case)):  # from a column that it knew, or that the user named
            return case
        return replace(case, patient=patient or case.patient, assumed=not patient)

    cases = list(map(restated, cohort.cases))
    # The table cannot be asked again, and its columns are about to go. So one in doubt is taken for the patient's.
    stated = [case.patient for case in cases if not case.assumed]
    if name := overlooked_patients(cases, HEADERS["label"], stated):
        groups = linked([[(case.patient,), normalised(case.columns[name]) or (case.patient,)] for case in cases])
        first: dict[int, str] = {}
        cases = [
            replace(c, patient=first.setdefault(g, c.patient), assumed=False)
            for c, g in zip(cases, groups, strict=True)
        ]
    folders = [os.path.dirname(case.source.name) for case in cases]
    return Cohort(identify(cases), cohort.excluded, os.path.commonpath(folders or [""]))
