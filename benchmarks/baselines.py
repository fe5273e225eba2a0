"""The paper's Table 4: seconds per scan for sampling and the model, at 32 slices, in float32."""

from collections.abc import Iterator
from statistics import mean
from time import perf_counter
from typing import Any

import numpy as np

from erf_lightning import Scan, read_scan
from erf_lightning.models.architecture import Architecture
from erf_lightning.models.classifier import make_classifier
from erf_lightning.reader import read_source
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.recipe import RECIPES
from erf_lightning.sampling.samplers import SAMPLERS
from erf_lightning.sampling.samplers.css import css_part
from erf_lightning.sampling.samplers.parts import pick_by_part
from erf_lightning.sampling.stages import StagedScan
from erf_lightning.sampling.table import Output
from erf_lightning.scans.find import find_scans
from erf_lightning.screening.answer import fuse

from .bench import Bench, seconds, table
from .formats import stretched

PAPER = RECIPES["paper"].changed(encoder="swin-tiny")  # MedCLIP's network, so MedCLIP's time


def rows(scans: list[Scan]) -> Iterator[list[Any]]:
    encoder = Networks(PAPER)
    encoder.run("encoder", StagedScan.of(scans[0], encoder).images[:8])
    start = perf_counter()
    embeddings = [StagedScan.of(scan, encoder).embeddings for scan in scans]
    embedding = (perf_counter() - start) / len(scans)
    for name in SAMPLERS:
        recipe = PAPER.changed(sampler=name)
        plan = Architecture(2, recipe.backbone, 0, "pool" if name == "full" else "transformer", 384, 6, 6, 0)
        classifier, sampling, model = make_classifier(plan).eval(), [], []
        fuse(classifier, Output(np.zeros((8, 224, 224), np.uint8), [0.0] * 8))
        for scan, known in zip(scans, embeddings, strict=True):

            def sample(scan: Scan = scan, known: np.ndarray = known, recipe: Any = recipe) -> Any:
                stages = StagedScan.of(scan, Networks(recipe))
                stages.embeddings = known
                return stages.inputs

            sampling.append(seconds(sample, 1))
            inputs, start = sample(), perf_counter()
            fuse(classifier, inputs)
            model.append(perf_counter() - start)
        parts = [embedding if SAMPLERS[name].embeds else 0.0, mean(sampling), mean(model)]
        yield [name, *parts, sum(parts)]


def run(bench: Bench) -> None:
    scans = [read_source(source) for source in find_scans([bench.scans or bench.scan])]
    title = f"The paper's recipe: mean of {len(scans)} scans of {mean(len(s.voxels) for s in scans):.0f} slices"
    table(title, ["Sampler", "Embedding, s", "Sampling, s", "Model, s", "Total, s"], rows(scans))

    long = StagedScan.of(stretched(read_scan(bench.scan), 300), Networks(PAPER)).embeddings
    times = [
        [name, 1000 * seconds(lambda h=hnsw: pick_by_part(long, 32, lambda points, count: css_part(points, count, h)))]
        for name, hnsw in (("exact", False), ("hnsw", True))
    ]
    table("CSS alone: 32 of 300 slices", ["Neighbours", "ms"], times)
