"""From the scans that were found to the decisions. Each step's numbers add up to the one before."""

from collections import Counter
from typing import Any

from matplotlib.figure import Figure

from ..experiments.assessment import Assessment
from ..screening.policy import KINDS

STEPS = {
    "label": "without a usable label",
    "short": "with too few slices",
    "classes": "of a class that was not chosen",
    "balance": "not drawn when balancing the classes",
    "read": "unreadable",
    "seen": "of patients that a model had trained on",
    "chest": "not of a chest",
}
MOST_CLASSES = 6  # that a box lists


def flow(assessment: Assessment) -> dict[str, Any]:
    cohort = assessment.cohort
    lost = Counter[str](item.step for item in cohort.excluded if item.kind != "row") + Counter(cohort.unselected)
    sick = assessment.outcomes.labels > 0
    decided = Counter((result.kind, bool(diseased)) for result, diseased in zip(assessment.results, sick, strict=True))
    return {
        "found": len(cohort.entries) + lost.total(),
        "left_out": {step: lost[step] for step in STEPS if lost[step]},
        "scored": len(cohort.entries),
        "classes": {name: int((cohort.labels == label).sum()) for label, name in enumerate(cohort.classes)},
        "decisions": {
            kind: {"healthy": decided[kind, False], "diseased": decided[kind, True]}
            for kind in ("cleared", "review", "flagged")
        },
    }


def flow_chart(counts: dict[str, Any], patients: int) -> Figure:
    figure = Figure((7.4, 4.4))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()

    def box(x: float, y: float, *lines: str, align: str = "center") -> None:
        frame = {"boxstyle": "round,pad=0.55", "facecolor": "white", "edgecolor": "#5b6673"}
        axes.text(x, y, "\n".join(lines), ha=align, va="center", bbox=frame, fontsize=10, parse_math=False)

    lost = [f"{count} {STEPS[step]}" for step, count in counts["left_out"].items()]
    classes = [f"{count} {name[:28]}" for name, count in counts["classes"].items()]
    rest = sum(list(counts["classes"].values())[MOST_CLASSES:])
    classes = classes[:MOST_CLASSES] + ([f"{rest} of other classes"] if rest else [])
    box(0.36, 0.94, f"{counts['found']} scans found")
    box(0.54, 0.77, f"{counts['found'] - counts['scored']} left out{':' if lost else ''}", *lost, align="left")
    box(0.36, 0.45, f"{counts['scored']} scans of {patients} patients scored:", *classes)
    for x, (kind, row) in zip((0.13, 0.36, 0.59), counts["decisions"].items(), strict=True):
        truths = [f"{count} {name}" for name, count in row.items()]
        box(x, 0.095, f"{sum(row.values())} {KINDS[kind].lower()}:", *truths)
    # Behind the boxes, which hide the ends.
    fork = [0.13, 0.13, 0.59, 0.59], [0.1, 0.22, 0.22, 0.1]
    for xs, ys in [([0.36] * 2, [0.94, 0.1]), ([0.36, 0.6], [0.77] * 2), fork]:
        axes.plot(xs, ys, color="#5b6673", linewidth=1, zorder=0)
    heads = [0.13, 0.36, 0.59, 0.36], [0.19, 0.19, 0.19, 0.66], "v", [0.51], [0.77], ">"
    axes.plot(*heads, color="#5b6673", zorder=0)
    return figure
