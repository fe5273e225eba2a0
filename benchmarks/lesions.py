"""The share of each sampler's picks that show a lesion."""

import csv
from collections import defaultdict

import numpy as np

from erf_lightning import read_scan
from erf_lightning.cohorts.demo import write_demo
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.recipe import RECIPES
from erf_lightning.sampling.samplers import load_sampler
from erf_lightning.sampling.stages import StagedScan
from erf_lightning.workers import Workers

from .bench import Bench, table

SAMPLERS = ("lesion", "css", "coreset", "activeft", "even", "ess", "sss")
PICKS = 8


def run(bench: Bench) -> None:
    path = bench.lesions or bench.folder / "marked" / "lesions.csv"
    if not bench.lesions:
        write_demo(path.parent, 10, Workers(0), first=2_000_000, lesions=["ground-glass", "nodule"])
    networks = Networks(RECIPES["paper"].changed(encoder="swin-tiny"))
    shares = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader(path.read_text().splitlines()):
        spans = [[int(end) for end in span.split("-")] for span in row["lesion_slices"].split()]
        if marked := [index for span in spans for index in range(span[0], span[-1] + 1)]:
            stages = StagedScan.of(read_scan(path.parent / row["path"]), networks)
            for name in SAMPLERS:
                shares[name][row["kind"]].append(np.isin(load_sampler(name)(stages, PICKS).indices, marked).mean())
    rows = []
    for name, kinds in shares.items():
        every = np.concatenate(list(kinds.values()))
        rows.append(
            [name, *(float(np.mean(values)) for values in kinds.values()), f"{(every > 0).sum()} of {len(every)}"]
        )
    table(f"Share of {PICKS} picks that show a lesion", ["Sampler", *shares["lesion"], "Scans hit"], rows)
