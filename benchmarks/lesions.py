"""Whether the picks show the lesions that readers marked, and whether the maps point at them."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from erf_lightning import Screener, read_scan
from erf_lightning.cohorts.demo import write_demo
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.recipe import RECIPES
from erf_lightning.sampling.samplers import load_sampler
from erf_lightning.sampling.stages import StagedScan
from erf_lightning.workers import Workers

from .bench import Bench, table

SAMPLERS = ("lesion", "css", "coreset", "activeft", "even", "ess", "sss")
PICKS = 8
NEAR = 3  # pixels


class Marked(NamedTuple):
    path: Path
    kind: str
    slices: list[int]  # that show a lesion


def csv_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def marked_scans(path: Path) -> list[Marked]:
    def slices(text: str) -> list[int]:
        spans = [[int(end) for end in span.split("-")] for span in text.split()]
        return [index for span in spans for index in range(span[0], span[-1] + 1)]

    return [Marked(path.parent / row["path"], row["kind"], slices(row["lesion_slices"])) for row in csv_rows(path)]


def picks(scans: list[Marked]) -> None:
    networks = Networks(RECIPES["paper"].changed(encoder="swin-tiny"))
    shares = defaultdict(lambda: defaultdict(list))
    for scan in (scan for scan in scans if scan.slices):
        stages = StagedScan.of(read_scan(scan.path), networks)
        for name in SAMPLERS:
            shares[name][scan.kind].append(np.isin(load_sampler(name)(stages, PICKS).indices, scan.slices).mean())
    rows = []
    for name, kinds in shares.items():
        every = np.concatenate(list(kinds.values()))
        rows.append(
            [name, *(float(np.mean(values)) for values in kinds.values()), f"{(every > 0).sum()} of {len(every)}"]
        )
    table(f"Share of {PICKS} picks that show a lesion", ["Sampler", *shares["lesion"], "Scans hit"], rows)


def hottest_points(evidence: np.ndarray, lesions: np.ndarray) -> list[bool]:
    """For each key slice with a lesion, whether its hottest point lies near one."""
    pairs = zip(evidence, lesions, strict=True)
    return [bool(distance_transform_edt(mask == 0).flat[plane.argmax()] <= NEAR) for plane, mask in pairs if mask.any()]


def maps(scans: list[Marked], masks: Path) -> None:
    screener, rows, every = Screener.load(device="cpu"), [], []
    for scan in scans:
        result, file = screener.predict(scan.path), masks / f"{scan.path.name}.npz"
        near = hottest_points(result.evidence, np.load(file)["lesion"][result.key_slices]) if file.exists() else []
        rows.append([scan.path.name[:30], scan.kind, result.opacity, f"{sum(near)} of {len(near)}" if near else None])
        every += near
    rows.append(["All", None, None, f"{sum(every)} of {len(every)}" if every else None])
    table("The built-in detector", ["Scan", "Kind", "Opacity", f"Hottest point within {NEAR} pixels"], rows)


def run(bench: Bench) -> None:
    path = bench.lesions or bench.folder / "marked" / "lesions.csv"
    if not bench.lesions:
        write_demo(path.parent, 10, Workers(0), first=2_000_000, lesions=["ground-glass", "nodule"])
    picks(marked_scans(path))
    maps(marked_scans(path), path.parent / "masks")
