"""The columns of a label table that name neither scan, label nor patient."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from ..errors import ErfError
from ..grouping import grouped
from .cohort import Case, Cohort
from .table import BLANK, HEADERS, bare, fold

SITE_COLUMNS = {"source", "site", "hospital", "centre", "center", "institution"}
PERSONAL = re.compile(r"(patient|first|last|full|sur|family|given).?name|^name$|birth|^dob$")
# Of a header's words: those that say it describes people, and those that say it tells them apart
DESCRIBES = re.compile(
    r"\b(age|sex|gender|weight|height|bmi|date|day|month|year|time|birth|dob|position|status|type|group|grade|stage"
    r"|score|severity|size|count|slices|thickness|kernel|scanner|model|manufacturer|vendor|device|station|protocol"
    r"|site|centre|center|institution|source|ward|city|country|zip|postcode|fold|split|batch|reader|rater|radiologist"
    r"|annotator|doctor|physician|label|class|diagnosis|finding|lesion|icd\d*|comments?|notes?|visit|series)\b"
)
PERSON = re.compile(r"\b(pa[ctz]ient|subj|person|particip|individual|pseudo)|\b(pat|pt|pid|mrn|ssn|nhs)\b")
IDENTIFIES = re.compile(r"\b(id|identifier|no|nr|number|code|key|ref|record|(sur|last|full)?name)\b")
CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d])[\w^/-]+|\d{4,}|\d+([- ]\d+)+")
DATE = re.compile(r"(19|20)\d\d([-/.]?[01]\d[-/.]?[0-3]\d.*)?|\d\d?[-/.]\w{1,3}[-/.]\d{2,4}")


def check_unused(cases: list[Case], used: Collection[str], stated: bool) -> None:
    """Stop at a column that looks like a patient id, and ties together scans that would get different folds.

    Where the table has `stated` the patients, only another of their usual headers is doubted.
    """
    known = set(map(fold, used))
    names = dict.fromkeys(name for case in cases for name in case.columns if fold(name) not in known)
    for name in names:
        filled = [case for case in cases if fold(case.columns.get(name, "")) not in BLANK]
        groups = grouped(filled, lambda case: fold(case.columns[name]))  # noqa: B023
        split = [group for group in groups if len({case.patient for case in group}) > 1]
        usual = bare(name) in HEADERS["patient"]
        if split and len(groups) > 1 and (usual or (not stated and _looks_like_patients(name, groups))):
            raise ErfError(
                f"the label table's column {name} looks like a patient id: {len(split)} of its values are shared by "
                f"scans that would count as different patients, such as {split[0][0].source.name}. If it is one, add "
                f"--patient_column '{name}'. If not, give --patient_column the right column, or the scans' own."
            )


def _looks_like_patients(name: str, groups: list[list[Case]]) -> bool:
    cases = [case for group in groups for case in group]
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold()
    if DESCRIBES.search(words) or bare(name) in SITE_COLUMNS:
        return False
    many = len(groups) / len(cases) ** 0.5  # people are many, and each has few scans
    if (PERSON.search(words) and many >= 0.5) or (IDENTIFIES.search(words) and many >= 1):
        return True
    values = [group[0].columns[name] for group in groups]
    if len(groups) < 3 or many < 1 or sum(bool(DATE.fullmatch(v)) for v in values) > 0.9 * len(values):
        return False
    if all(map(CODE.fullmatch, values)):
        return True
    # Whatever its values look like, a patient's scans mostly share their label.
    chance = 1 - sum((count / len(cases)) ** 2 for count in Counter(case.label for case in cases).values())
    expected = chance * (len(cases) - len(groups))
    differing = sum(case.label != group[0].label for group in groups for case in group)
    return len(groups) >= 6 and expected >= 3 and differing <= 0.2 * expected


def check_named(cohorts: list[Cohort], names: Collection[str]) -> None:
    """The columns that `--by` names must be there, and fit to print."""
    known = {fold(name): name for cohort in cohorts for case in cohort.cases for name in case.columns}
    for name in names:
        if PERSONAL.search(fold(name)):
            raise ErfError(f"--by {name} would put names or birth dates on the report. Choose another column.")
        if cohorts and fold(name) not in known:
            raise ErfError(
                f"--by names {name}, and the columns at hand are: {', '.join(known.values()) or 'none'}. "
                "The cache keeps only the columns in use, so a new one needs the scans and the table."
            )


def only_used(cohort: Cohort, names: Collection[str]) -> Cohort:
    """Without the columns that neither the audit nor `--by` reads. They may hold anything about a person."""
    kept = SITE_COLUMNS | set(map(fold, names))
    cases = [replace(c, columns={k: v for k, v in c.columns.items() if fold(k) in kept}) for c in cohort.cases]
    return replace(cohort, cases=cases)
