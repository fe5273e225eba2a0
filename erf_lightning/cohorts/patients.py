"""Which scans belong to one person: by the table, by DICOM, and by their pixels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..anatomy.likeness import near_copies
from ..grouping import linked
from .cohort import Case
from .table import bare, normalised

NOBODY = re.compile(
    r"(anon[a-z]*|unknown|unk|none|null|na|no|not(available|known|given)|missing|removed|redacted|restricted|dummy"
    r"|deid(entified)?|default|empty|test|x+|unbekannt|inconnu|desconocido)?(patient|pat|subject)?(id)?"
)
FILLER = re.compile(r"0+|(\d)\1{3,}|0?1234(5(6(7(8(90?)?)?)?)?)?")
FEW, SEVERAL, MANY = 3, 5, 8  # people under one DICOM id


def identify(cases: list[Case]) -> list[Case]:
    """Give one patient to the cases that share an id in the table or in DICOM.

    A case that comes in `assumed` has only a stand-in for its patient, and stays so if DICOM has none better.
    """
    dicom = _dicom_ids(cases)
    ids = [[("dicom", own)] if own else [] for own in dicom]
    for case, marks in zip(cases, ids, strict=True):
        if not case.assumed or not marks:
            marks.append(("table", normalised(case.patient)))
    groups = linked(ids)
    stated = {group: case.patient for group, case in zip(groups[::-1], cases[::-1], strict=True) if not case.assumed}
    return [
        replace(case, patient=stated.get(group) or own or case.patient, assumed=group not in stated and not own)
        for case, own, group in zip(cases, dicom, groups, strict=True)
    ]


def dicom_id(case: Case) -> str:
    return normalised(case.source.series.patient) if case.source.series else ""


def _dicom_ids(cases: list[Case]) -> list[str]:
    """Each case's DICOM patient id, or nothing where an anonymiser left one value for many people."""
    people = defaultdict[str, set[str]](set)  # who else bears each id: the table's patients, or else studies
    for case in cases:
        if case.source.series and (own := dicom_id(case)):
            people[own].add((case.source.series.study or case.patient) if case.assumed else normalised(case.patient))
    everyone = len({normalised(case.patient) for case in cases})
    numbers = {int(own) for own in people if own.isdecimal()}
    runner_up = sorted([0, 0, *map(len, people.values())])[-2]
    stated = not all(case.assumed for case in cases)

    def placeholder(own: str) -> bool:
        count = len(people[own])
        filler = FILLER.fullmatch(own) and not numbers & {int(own) - 1, int(own) + 1}  # not one of a numbered run
        return bool(
            NOBODY.fullmatch(bare(own))
            or (filler and (count >= FEW or count == everyone > 1))
            or count >= max(FEW, everyone)
            or count >= max(SEVERAL, everyone / 2)
            or (stated and count >= MANY * max(1, runner_up))
        )

    placeholders = set(filter(placeholder, people))
    return ["" if dicom_id(case) in placeholders else dicom_id(case) for case in cases]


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


def with_copies(cases: list[Case], copies: Sequence[int]) -> list[Case]:
    """With one name for the patients whom a copy joins, as the folds will."""
    numbers, names = patient_numbers([case.patient for case in cases], copies), dict[int, str]()
    return [replace(case, patient=names.setdefault(n, case.patient)) for case, n in zip(cases, numbers, strict=True)]
