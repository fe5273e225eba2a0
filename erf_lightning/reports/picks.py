"""`erf pick --figure`: the chosen slices, beside a coronal view that shows where each lies."""

from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..disk import drafting

COLUMNS = 4
MARK = "#ffb000"


class Picked(NamedTuple):
    name: str
    picks: list[int]
    images: np.ndarray
    coronal: np.ndarray  # uint8, in its true shape
    slices: int
    sides: bool


def draw_picks(scans: list[Picked], path: Path) -> None:
    heights = [max(2, ceil(len(scan.picks) / COLUMNS)) for scan in scans]
    figure = Figure((12, 2.1 * sum(heights) + 0.3 * len(scans)), layout="constrained")
    panels = figure.subfigures(len(scans), squeeze=False, height_ratios=heights)[:, 0]
    for scan, panel, rows in zip(scans, panels, heights, strict=True):
        panel.suptitle(scan.name, parse_math=False)
        grid = panel.add_gridspec(rows, COLUMNS + 2)
        view = panel.add_subplot(grid[:, :2])
        aspect = len(scan.coronal) / scan.coronal.shape[1] / scan.slices
        view.imshow(scan.coronal, cmap="gray", vmin=0, vmax=255, aspect=aspect, extent=(0, 1, scan.slices - 0.5, -0.5))
        view.hlines(scan.picks, 0, 1, MARK, linewidth=0.8)
        view.set(
            xticks=[], ylabel="Slice, from the head", xlabel="The patient's right is on the left" if scan.sides else ""
        )
        for place, (index, image) in enumerate(zip(scan.picks, scan.images, strict=True)):
            axes = panel.add_subplot(grid[place // COLUMNS, 2 + place % COLUMNS])
            axes.imshow(image, cmap="gray", vmin=0, vmax=255)
            axes.set_title(f"Slice {index}", fontsize=10)
            axes.set_axis_off()
    with drafting(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=110)
