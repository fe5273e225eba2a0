"""Choose one series from each DICOM study, from the headers alone."""

import re
import unicodedata
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ...errors import some
from ...grouping import grouped
from ..source import Series, Source

CHEST = re.compile(r"chest|thora|lung|pulm|polmon|tora[xc]|poumon|klatk|груд|легк|胸|肺|흉부")
ELSEWHERE = re.compile(r"head|brain|skull|neck|abd|addom|pelvi|liver|spine|knee|cuello|crane|cranio|schadel|\bhals")
LUNG_KERNEL = re.compile(r"lung|^b[a-z]?[5-8]\d|^i[5-7]\d|^fc5\d|^y[a-d]$", re.IGNORECASE)
WHOLE_CHEST_MM = 240
THIN_ENOUGH_MM = 1


def choose_series(sources: list[Source], wanted: str | None = None) -> list[Source]:
    """Of DICOM sources, those that stand for their studies. `wanted` is a number, a UID or a description."""
    chosen = []
    for study in grouped(sources, lambda s: (_of(s).patient, _of(s).study or s.parts[0][0])):
        study = [s for parts in grouped(study, lambda s: _of(s).uid or s.fingerprint) for s in _joined(parts)]
        allowed = [s for s in study if wanted is None or _matches(_of(s), wanted)]
        if not allowed:
            problem = f"no series of its study matches --series {wanted}. It has: {some(map(_summary, study))}."
            chosen.append(replace(study[0], problem=problem))
            continue
        best = max(allowed, key=_merit)
        # Copies and repeated passes of the best series are scans too: each gets its own row.
        same = [s for s in allowed if _identity(s) == _identity(best)]
        notes: tuple[str, ...] = ()
        if others := [_summary(s) for s in study if _identity(s) != _identity(best) and _of(s).end > _of(s).start]:
            notes = (f"Chose series {_summary(best)} over {some(others)}. --series overrides this.",)
        chosen += [replace(s, notes=s.notes + notes) for s in same]
    return chosen


def plain_text(text: str) -> str:
    """In lower case, and without accents."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", "".join(letters)).casefold()


def _of(source: Source) -> Series:
    assert source.series
    return source.series


def _joined(parts: list[Source]) -> list[Source]:
    """Patient CDs spread one series over folders. Pieces that overlap are copies, and stay apart."""
    parts = sorted(parts, key=lambda s: _of(s).start)
    spread = len({s.parts[0][0] for s in parts}) == len(parts) > 1
    if not spread or any(_of(a).end >= _of(b).start for a, b in pairwise(parts)):
        return parts
    return [
        replace(
            parts[0],
            parts=tuple(part for s in parts for part in s.parts),
            fingerprint="".join(s.fingerprint for s in parts),
            slices=sum(s.slices for s in parts),
            series=_of(parts[0])._replace(end=_of(parts[-1]).end),
            problem=next((s.problem for s in parts if s.problem), ""),
            stack=None,
        )
    ]


def _matches(series: Series, wanted: str) -> bool:
    if re.fullmatch(r"[\d.]+", wanted):
        return wanted in (series.number, series.uid)
    return plain_text(wanted) in f"{series.text} {plain_text(series.kernel)}"


def _identity(source: Source) -> tuple[Any, ...]:
    series = _of(source)
    return series.number or series.uid, series.axial, series.kernel


def _step(source: Source) -> float:
    return (_of(source).end - _of(source).start) / max(1, source.slices - 1)


def _merit(source: Source) -> tuple[Any, ...]:
    """The documented rule, most important first."""
    series = _of(source)
    return (
        series.end > series.start,
        series.axial,
        bool(CHEST.search(series.text)) or not ELSEWHERE.search(series.text),
        round(min(series.end - series.start + _step(source), WHOLE_CHEST_MM) / 60),
        series.original,
        bool(LUNG_KERNEL.search(series.kernel)) or "lung" in series.text,
        -round(max(_step(source), THIN_ENOUGH_MM), 1),
        -float(series.number or 0),
    )


def _summary(source: Source) -> str:
    series = _of(source)
    facts = [f"{source.slices} slices", f"{_step(source):.2g} mm", series.kernel, "" if series.axial else "not axial"]
    return f"{series.number or '?'} ({', '.join(filter(None, facts))})"
