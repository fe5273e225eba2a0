"""One scan as the worklist's page tells of it: its line in the list, and the details that its viewer shows."""

from typing import Any

from ..screening.pictures import Caption, map_name
from ..screening.policy import KINDS, Result
from ..screening.rows import SavedRow
from ..screening.worklist import WorklistRow
from ..wording import decimal, percent
from .page import slice_title


def page_row(row: WorklistRow, saved: SavedRow, pictures: dict[str, str], ranked: bool) -> dict[str, Any]:
    """`pictures` are addresses. `ranked` says that the page's scores are opacities."""
    result, scored = saved.result, saved.scored_at[:16].replace("T", " ")
    score = decimal(result.opacity) if result.opacity is not None else percent(result.suspicion)
    named = {"Accession": saved.accession, "Series": saved.series}
    if row.kind != "unscored":
        subject = next(iter(result.by_urgency), "disease")
        lead = percent(result.probabilities[subject]) if result.findings else score
        named["Opacity" if result.opacity is not None else f"Chance of {subject}"] = lead
    return {
        "name": row.short_name,
        "kind": row.kind,
        "status": result.status,
        "left": not row.present,
        "reason": result.reason,
        "suspicion": round(result.suspicion, 6),
        "score": score if (result.opacity is not None if ranked else result.probabilities) else "",
        "accession": saved.accession,
        "series": saved.series,
        "scored": scored,
        "details": {
            "identifiers": " · ".join(f"{name} {value}" for name, value in named.items() if value),
            "notes": _notes(saved, scored),
            "pictures": pictures if saved.captions else {},
            "captions": [_caption(result, caption, "map" in pictures) for caption in saved.captions],
            "columns": saved.columns or len(saved.captions),
            "aspect": saved.aspect,
            "first": saved.first,
            "spot": saved.spot,
            "findings": _findings(saved),
            "sides": saved.sides,
            "levels": [round((index + 0.5) / (saved.slices or 1), 4) for index in result.key_slices],
            "examined": _examined(saved, "coronal" in pictures),
        },
    }


def _findings(saved: SavedRow) -> list[dict[str, Any]]:
    """By urgency, each with where its map is hottest."""
    views = [(saved.first, saved.spot), *saved.further]
    return [
        {"name": name, "kind": own.kind, "text": f"{percent(own.suspicion)}, {KINDS[own.kind].lower()}"}
        | {"map": map_name(place), "first": first, "spot": spot}
        for place, ((name, own), (first, spot)) in enumerate(zip(saved.result.by_urgency.items(), views, strict=False))
    ]


def _caption(result: Result, caption: Caption, mapped: bool) -> dict[str, Any]:
    """Without a map, a slice's share is all that tells how much it counted."""
    index, share = caption["slice"], caption["share"]
    level = None if index is None else result.key_slices.index(index)
    return {
        "title": slice_title(result, index),
        "position": f"{result.key_positions[level]:.1f} mm" if level is not None and result.key_positions else "",
        "share": "" if share is None or mapped else f"{share:+.0%}",
        "level": level,
    }


def _examined(saved: SavedRow, marked: bool) -> str:
    keys, pictured = len(saved.result.key_slices), len(saved.captions)
    if not keys:
        return f"The model judged blends of the scan's {saved.slices} slices."
    if keys == saved.slices:
        text = f"The model judged all {keys} slices." if keys > 1 else "The model judged the scan's one slice."
    else:
        text = f"The model judged {keys} of {saved.slices} slices{', at the lines' if marked else ''}."
        text += " No other slice was judged."
    return text if pictured == keys else f"{text} {pictured} of them are pictured."


def _notes(saved: SavedRow, scored: str) -> list[str]:
    chances = [f"{name} {percent(value)}" for name, value in saved.result.probabilities.items()]
    notes = [f"Chances: {', '.join(chances)}."] if len(chances) > 2 or saved.result.findings else []
    if saved.captions and not saved.sides:
        notes.append("The files do not record the patient's right and left.")
    notes += [f"Exported to {kind}/{export.name}." for kind, export in saved.exports.items() if export.name]
    return [*notes, *saved.result.notes, f"Scored {scored}."]
