"""A finding's column: what its cells mean, and the two classes that it makes."""

import re
from collections.abc import Sequence

ANSWERS = dict.fromkeys(["1", "1,0", "yes", "y", "true"], True) | dict.fromkeys(["0", "0,0", "no", "n", "false"], False)
# In such a column, 1 would mean the opposite of a finding.
HEALTH = re.compile(
    r"(is.?)?(normal|healthy|negative|control|clear(ed)?|unremarkable)|no[\W_].*|no(finding|disease)s?", re.I
)
DECISIONS = {"review", "not scored"}


def classes_of(finding: str) -> list[str]:
    return [f"no {finding}", finding]


def finding_of(classes: Sequence[str]) -> str:
    """The finding that has these classes, or nothing."""
    return classes[1] if len(classes) == 2 and list(classes) == classes_of(classes[1]) else ""


def label_of(findings: dict[str, bool]) -> str:
    """For example: nodule, no effusion."""
    return ", ".join(classes_of(name)[present] for name, present in findings.items())


def names_a_finding(header: str) -> bool:
    return bool(header.strip()) and not HEALTH.fullmatch(header.strip()) and header.casefold() not in DECISIONS
