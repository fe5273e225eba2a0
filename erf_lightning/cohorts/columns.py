"""The columns of a label table that name neither scan, label nor patient."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from ..errors import ErfError
from ..grouping import grouped
from .cohort import Case, Cohort
from .table import BLANK, HEADERS, bare, normalised

SITE_COLUMNS = {"source", "site", "hospital", "centre", "center", "institution"}
AGE_COLUMNS = {"age", "patient age", "patientage", "patient_age", "age (years)", "age_years", "alter", "edad"}
SEX_COLUMNS = {"sex", "gender", "patient sex", "patientsex", "patient_sex", "geschlecht", "sexo", "sexe"}
PERSONAL = re.compile(r"(patient|first|last|full|sur|family|given).?name|^name$|birth|^dob$")
# Of a header's words: those that describe people, those that mean a person, and those that tell things apart
DESCRIBES = re.compile(
    r"\b(age|edad|sex|gender|weight|height|bmi|date|days?|month|year|time|birth|dob|position|status|type|group|grade"
    r"|stage|tnm|score|severity|outcome|size|count|(no|number) of|slices|thickness|kernel|scanner|model|manufacturer"
    r"|vendor|device|station|protocol|site|centre|center|institution|source|ward|city|country|zip|postcode|fold|split"
    r"|batch|reader|rater|radiologist|annotator|doctor|physician|label|class|diagnosis|findings?|impression|lesion"
    r"|icd\d*|comments?|notes?|visit|series)\b|alter\b"
)
PERSON = re.compile(r"\b(pa[ctz]ient|subj|person|particip|individual|pseudo)|\b(pat|pt)\b")
IDENTIFIES = re.compile(r"\b(id|identifier|(no|number)(?! of)|nr|code|key|ref|record|(sur|last|full)?name)\b")
RECORD_NUMBER = re.compile(r"\b(pid|mrn|ssn|nhs)\b")
CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d])[\w^/-]+|\d{5,}|\d+([- ]\d+)+")
DATE = re.compile(r"(19|20)\d\d([-/.]?[01]\d[-/.]?[0-3]\d.*)?|\d\d?[-/.]\w{1,3}[-/.]\d{2,4}")


def overlooked_patients(cases: list[Case], used: Collection[str], stated: list[str]) -> str:
    """An unused column that looks like a patient id, and ties together scans that would get different folds.

    `stated` are the cells of the table's patient column. If that ties any scans together, it is mostly believed.
    """
    known, believed = set(map(normalised, used)), len(set(stated)) < len(stated)
    for name in dict.fromkeys(name for case in cases for name in case.columns if normalised(name) not in known):
        filled = [case for case in cases if normalised(case.columns.get(name, "")) not in BLANK]
        groups = grouped(filled, lambda case: normalised(case.columns[name]))  # noqa: B023
        if len(groups) < 2 or all(len({case.patient for case in group}) == 1 for group in groups):
            continue
        if bare(name) in HEADERS["patient"]:
            return name
        words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold()
        if stated and (believed or PERSONAL.search(words) or not IDENTIFIES.search(words)):
            continue
        if _looks_like_patients(words, [group[0].columns[name] for group in groups], groups):
            return name
    return ""


def _looks_like_patients(words: str, values: list[str], groups: list[list[Case]]) -> bool:
    """From a column's header, its distinct values, and the cases that have each."""
    if RECORD_NUMBER.search(words) or (PERSON.search(words) and IDENTIFIES.search(words)):
        return True
    # People are many, none has much of the cohort, and more of them come back than a measurement repeats by chance.
    rows = sum(map(len, groups))
    many, repeats = len(groups) / rows**0.5, 1 - len(groups) / rows
    if many < 1 or repeats < 0.1 or max(map(len, groups)) > max(4, rows / 4):
        return False
    if sum(bool(DATE.fullmatch(value)) for value in values) > 0.9 * len(values):
        return False
    coded = len(values) > 2 and all(map(CODE.fullmatch, values))
    if DESCRIBES.search(words) or words in SITE_COLUMNS:
        return coded and many >= 2 and _labels_agree(groups)
    if coded or IDENTIFIES.search(words) or PERSON.search(words):
        return True
    measured = any(re.fullmatch(r"[<>]?\d+[.,]\d+", normalised(value)) for value in values)
    return repeats >= 0.4 and not measured and _labels_agree(groups)


def _labels_agree(groups: list[list[Case]]) -> bool:
    """Whether the scans of each group share their label, as a patient's mostly do, far more than by chance."""
    labels = Counter(case.label for group in groups for case in group)
    expected = (1 - sum((count / labels.total()) ** 2 for count in labels.values())) * (labels.total() - len(groups))
    differing = sum(case.label != group[0].label for group in groups for case in group)
    return len(groups) >= 6 and expected >= 3 and differing <= 0.1 * expected


def check_named(cohorts: list[Cohort], names: Collection[str]) -> None:
    """The columns that `--by` names must be there, and fit to print."""
    known = {normalised(name): name for cohort in cohorts for case in cohort.cases for name in case.columns}
    for name in names:
        if PERSONAL.search(normalised(name)):
            raise ErfError(f"--by {name} would put names or birth dates on the report. Choose another column.")
        if cohorts and normalised(name) not in known:
            raise ErfError(
                f"--by names {name}, and the columns at hand are: {', '.join(known.values()) or 'none'}. "
                "The cache keeps only the columns in use, so a new one needs the scans and the table."
            )


def only_used(cohort: Cohort, names: Collection[str]) -> Cohort:
    """Without the columns that neither the audit nor `--by` reads. They may hold anything about a person."""
    kept = SITE_COLUMNS | set(map(normalised, names))
    cases = [replace(c, columns={k: v for k, v in c.columns.items() if normalised(k) in kept}) for c in cohort.cases]
    return replace(cohort, cases=cases)
