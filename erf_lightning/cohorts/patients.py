"""Which scans belong to one person: by the table, by DICOM, and by their pixels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..grouping import linked
from ..scans.likeness import near_copies
from .cohort import Case
from .table import bare, fold

NOBODY = re.compile(
    r"(anon[a-z]*|unknown|unk|none|null|na|no|removed|redacted|deidentified|deid|dummy|default|empty|test|x+)?"
    r"(patient|pat|subject)?(id)?"
)
FILLER = re.compile(r"(\d)\1*|0?1234(5(6(7(8(90?)?)?)?)?)?")  # these are also where real ids start
MOST_NAMES = 20  # that a table can give to one person


def identify(cases: list[Case]) -> list[Case]:
    """Give one patient to the cases that share an id in the table or in DICOM.

    A case that comes in `assumed` has only a stand-in for its patient, and stays so if DICOM has none better.
    """
    dicom = _dicom_ids(cases)
    ids = [[("dicom", own)] if own else [] for own in dicom]
    for case, marks in zip(cases, ids, strict=True):
        if not case.assumed or not marks:
            marks.append(("table", fold(case.patient)))
    groups = linked(ids)
    stated = {group: case.patient for group, case in zip(groups[::-1], cases[::-1], strict=True) if not case.assumed}
    return [
        replace(case, patient=stated.get(group) or own or case.patient, assumed=group not in stated and not own)
        for case, own, group in zip(cases, dicom, groups, strict=True)
    ]


def dicom_id(case: Case) -> str:
    return fold(case.source.series.patient) if case.source.series else ""


def _dicom_ids(cases: list[Case]) -> list[str]:
    """Each case's DICOM patient id, or nothing where an anonymiser left one value for many people."""
    people, names = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for case in cases:
        if own := dicom_id(case):
            assert case.source.series
            people[own].add((case.source.series.study or case.patient) if case.assumed else fold(case.patient))
            names[own] |= set() if case.assumed else {fold(case.patient)}
    everyone = len({fold(case.patient) for case in cases})

    def placeholder(own: str) -> bool:
        count = len(people[own])
        if NOBODY.fullmatch(bare(own)) or (FILLER.fullmatch(own) and count >= min(3, max(2, everyone))):
            return True
        return count >= everyone >= 3 or count >= max(5, everyone / 2) or len(names[own]) > MOST_NAMES

    false = set(filter(placeholder, people))
    return ["" if (own := dicom_id(case)) in false else own for case in cases]


def copy_sets(digests: Sequence[str], sketches: Sequence[str]) -> list[int]:
    """A number for each scan, which it shares with its copies and near copies."""
    marks: list[list[object]] = [[digest] for digest in digests]
    for pair in near_copies(sketches):
        for index in pair:
            marks[index].append(pair)
    return linked(marks)


def patient_numbers(names: Sequence[str], copies: Sequence[int]) -> list[int]:
    """Patients who share a copy count as one. Numbered in the cohort's order, so that folds depend on no name."""
    return linked([[name, copy] for name, copy in zip(names, copies, strict=True)])
