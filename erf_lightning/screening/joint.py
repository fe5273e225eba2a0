"""One decision from those on several findings. A scan is cleared only if it is cleared of every one."""

import re
from dataclasses import replace

from ..wording import listing
from .policy import Result, by_urgency

MOST_TOLD = 3  # findings that get their sentences in the scan's reason


def joined(findings: dict[str, Result]) -> Result:
    ranked = by_urgency(findings)
    lead, flagged = next(iter(ranked.values())), [name for name, own in findings.items() if own.kind == "flagged"]
    return replace(
        lead,
        decision=" + ".join(flagged) or lead.kind,
        reason=_reason(ranked, list(findings)),
        probabilities={name: own.suspicion for name, own in findings.items()},
        findings=findings,
    )


def _reason(ranked: dict[str, Result], names: list[str]) -> str:
    """What is said of the scan itself, and so of every finding, is said once and last."""
    sentences = {name: re.split(r"(?<=\.) (?=[A-Z])", own.reason) for name, own in ranked.items()}
    first, *others = sentences.values()
    common = [text for text in first if others and all(text in other for other in others)]
    if not (open_ones := [name for name, own in ranked.items() if own.kind != "cleared"]):
        lead = f"No {listing(names, 'or')} was found on its key slices." if others else ranked[names[0]].reason
        return " ".join([lead, *common])
    told = [text for name in open_ones[:MOST_TOLD] for text in sentences[name] if text not in common]
    if located := [name for name in open_ones if any(text.startswith(f"Signs of {name} ") for text in told)]:
        repeated = rf"It shows signs of ({'|'.join(map(re.escape, located))}) \([^)]*\)\."
        told = [text for text in told if not re.fullmatch(repeated, text)]
    rest = [f"Nor is it cleared of {listing(open_ones[MOST_TOLD:], 'or')}."] if open_ones[MOST_TOLD:] else []
    return " ".join(filter(None, dict.fromkeys([*told, *rest, *common])))
