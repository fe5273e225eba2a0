"""The worst errors, by patient, each with its key slices and their evidence."""

from collections import Counter
from itertools import zip_longest
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure

from ..evaluation.metrics import REVIEW, Outcomes
from ..experiments.assessment import Assessment
from ..grouping import grouped
from ..sampling.window import placement
from ..screening.maps import evidence_maps, heat, overlaid
from ..screening.pictures import Caption, captions_of, most_telling
from ..screening.policy import Result

MOST_SCANS, MOST_OF_A_PATIENT, MOST_SLICES = 8, 2, 6
KINDS = {  # the gravest first
    "cleared": "Missed, and cleared",
    "flagged": "Falsely flagged",
    "missed": "Missed, but sent to review",
    "suspected": "Falsely suspected, and sent to review",
    "confused": "Taken for another disease",
}


class Mistake(NamedTuple):
    scan: str
    kind: str
    label: str
    result: Result
    images: list[np.ndarray]  # RGB
    captions: list[Caption]
    sides: bool
    mapped: bool


class Patient(NamedTuple):
    scans: int
    wrong: int
    mistakes: list[Mistake]


def worst_errors(assessment: Assessment) -> tuple[list[Patient], dict[str, int]]:
    """The patients to show, and how many errors there are of each kind. Misses and false alarms take turns."""
    outcomes = assessment.outcomes
    kinds = {int(row): _kind(outcomes, row) for row in np.flatnonzero(outcomes.wrong)}
    order = sorted(kinds, key=lambda r: (list(KINDS).index(kinds[r]), outcomes.probabilities[r, outcomes.labels[r]]))
    by_patient = grouped(order, outcomes.patients.__getitem__)
    turns = zip_longest(*([rows for rows in by_patient if bool(outcomes.labels[rows[0]]) == sick] for sick in (1, 0)))
    chosen, room = [], MOST_SCANS
    for rows in (rows for turn in turns for rows in turn if rows):
        if shown := rows[: min(room, MOST_OF_A_PATIENT)]:
            chosen.append((rows, shown))
            room -= len(shown)
    patients = [
        Patient(
            int((outcomes.patients == outcomes.patients[rows[0]]).sum()),
            len(rows),
            [_mistake(assessment, row, kinds[row]) for row in shown],
        )
        for rows, shown in sorted(chosen, key=lambda pair: order.index(pair[0][0]))
    ]
    counts = Counter(kinds.values())
    return patients, {kind: counts[kind] for kind in KINDS if counts[kind]}


def mistakes_figure(patients: list[Patient]) -> Figure:
    """For a paper, so it names no scan."""
    shown = [(number, each) for number, patient in enumerate(patients, 1) for each in patient.mistakes]
    columns = max(len(each.images) for _, each in shown)
    width, height = max(4.5, 1.15 * columns), 1.4 * len(shown)
    figure = Figure((width, height))
    for place, (number, each) in enumerate(shown):
        bottom = 1 - (place + 1) / len(shown)
        axes = figure.add_axes((0, bottom, 1.15 * len(each.images) / width, 1.15 / height))
        axes.imshow(np.hstack(each.images), interpolation="none")
        axes.set_axis_off()
        title = f"Patient {number}, labelled {each.label[:24]}: {KINDS[each.kind].lower()}"
        axes.set_title(title, loc="left", fontsize=8, pad=3, parse_math=False)
    return figure


def _kind(outcomes: Outcomes, row: Any) -> str:
    reviewed = outcomes.decisions[row] == REVIEW
    if not outcomes.labels[row]:
        return "suspected" if reviewed else "flagged"
    if outcomes.probabilities[row].argmax():
        return "confused"
    return "missed" if reviewed else "cleared"


def _mistake(assessment: Assessment, row: int, kind: str) -> Mistake:
    entry, result = assessment.cohort.entries[row], assessment.results[row]
    images, record = entry.read("sample").array, entry.record
    strength = np.zeros(images.shape, np.float32)
    if row in assessment.maps:
        shape, spacing = (record.shape, record.spacing) if result.key_slices else (images.shape, None)  # blends
        top, left, rows, columns = placement(shape, spacing, images.shape[1])
        evidence = evidence_maps(assessment.maps[row], entry.inputs(), (rows, columns))
        strength[:, top : top + rows, left : left + columns] = heat(evidence, result.suspicion)
    shown = most_telling(result, len(images), MOST_SLICES)
    pictures = [_within(overlaid(images[place], strength[place])) for place in shown]
    label, sides = entry.case.given or entry.case.label, bool(record.spacing)
    captions = captions_of(result, shown)
    return Mistake(entry.case.source.name, kind, label, result, pictures, captions, sides, row in assessment.maps)


def _within(image: np.ndarray, most: int = 256) -> np.ndarray:
    return image if len(image) <= most else cv2.resize(image, (most, most), interpolation=cv2.INTER_AREA)
