"""A finding's column: what its cells mean, and the two classes that it makes."""

import re
from collections.abc import Sequence

ANSWERS = dict.fromkeys(["1", "1,0", "yes", "y", "true"], True) | dict.fromkeys(["0", "0,0", "no", "n", "false"], False)
LEAST_PATIENTS = 5  # with a finding and without it, for it to be learnt
DECISIONS = {"review", "not scored"}
# Of a header's words: where 1 would mean the opposite of a finding, and where it might, or names none
HEALTH = re.compile(r"\b(normal|healthy|negative|neg|control|clear|cleared|flagged|unremarkable)\b|^not? |^nofinding")
VAGUE = re.compile(r"\b(non|not?|without|free|labels?|class|diagnosis|target|y|outcome|status|result|group|gt|truth)\b")


def classes_of(finding: str) -> list[str]:
    return [f"no {finding}", finding]


def finding_of(classes: Sequence[str]) -> str:
    """The finding that has these classes, or nothing."""
    return classes[1] if len(classes) == 2 and list(classes) == classes_of(classes[1]) else ""


def label_of(findings: dict[str, bool]) -> str:
    """For example: nodule, no effusion."""
    return ", ".join(classes_of(name)[present] for name, present in findings.items())


def names_a_finding(header: str, plainly: bool = False) -> bool:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)).casefold().strip()
    return bool(header.strip()) and not (
        HEALTH.search(words) or words in DECISIONS or (plainly and VAGUE.search(words))
    )
