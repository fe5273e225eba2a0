"""One variant of a comparison: a task, a sampler and a slice budget, cross-validated as the paper does it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ..errors import ScanError
from ..evaluation.calibration import entropy, softmax
from ..loading.cached import CachedCohort
from ..models.classifier import Classifier
from ..models.precision import exact
from ..options.training import Config
from ..reader import read_source
from ..sampling.stages import StagedScan
from ..sampling.table import Output, without_measures
from ..screening.answer import as_batch
from ..training.callbacks import TrainingFiles
from ..training.datamodule import training_split
from ..training.train import train
from .calibrated import answers_for
from .resuming import each_fold, in_scan_order

EXTRA_PASSES = 2  # ensemble members beside the primary model, or passes with dropout
MC_DROPOUT = 0.5
TIMED_SCANS = 3


class Measured(NamedTuple):
    probabilities: list[list[float]]  # for each scan, uncalibrated
    scores: dict[str, list[float]]  # each uncertainty, for each scan
    extra_seconds: dict[str, float]  # what each adds to a scan's time
    seconds: float | None  # for one scan, without them


class _Unaided(CachedCohort):
    def inputs(self, row: int) -> Output:
        return without_measures(super().inputs(row), self.recipe)


def run_variant(
    cohort: CachedCohort, config: Config, folds: np.ndarray, scores: list[str], work: Path, logs: Path
) -> Measured:
    cohort = _Unaided(cohort.entries, cohort.excluded, cohort.roots, cohort.classes)
    records = each_fold(config.folds, work, partial(_run_fold, cohort, config, folds, scores, work, logs))
    parts = [Measured(**record) for record in records]
    return Measured(
        in_scan_order(folds, [part.probabilities for part in parts]),
        {name: in_scan_order(folds, [part.scores[name] for part in parts]) for name in parts[0].scores},
        {name: median(part.extra_seconds[name] for part in parts) for name in parts[0].scores},
        parts[0].seconds,
    )


def _run_fold(
    cohort: CachedCohort, config: Config, folds: np.ndarray, wanted: list[str], work: Path, logs: Path, fold: int
) -> dict[str, Any]:
    test = np.flatnonzero(folds == fold)

    def model(name: str, config: Config) -> Classifier:
        files = TrainingFiles.named(f"fold-{fold + 1}-{name}", work, logs)
        return train(training_split(cohort, np.flatnonzero(folds != fold), config), config, files).classifier

    primary = model("primary", config)
    answers = answers_for(primary, cohort, test)
    probabilities = softmax(np.array([answer.logits for answer in answers]))
    start = perf_counter()
    each = [answer.scores(p) for answer, p in zip(answers, probabilities, strict=True)]
    seconds = dict.fromkeys(each[0], (perf_counter() - start) / len(test))
    scores = {name: [row[name] for row in each] for name in each[0]}

    others = {}
    if "ensemble" in wanted:
        others["ensemble"] = [
            model(f"seed-{i}", replace(config, seed=(config.seed + 1 + i) % 2**32)) for i in range(EXTRA_PASSES)
        ]
    if "mc-dropout" in wanted:
        dropping = model("dropout", replace(config, model=replace(config.model, dropout=MC_DROPOUT)))
        for module in dropping.modules():
            module.training = isinstance(module, nn.Dropout)
        others["mc-dropout"] = [dropping] * EXTRA_PASSES
    for name, models in others.items():
        torch.manual_seed(config.seed)
        passes, seconds[name] = [], 0
        for inputs in map(cohort.inputs, test.tolist()):
            start = perf_counter()
            passes.append(sum(_probabilities(other, inputs) for other in models))
            seconds[name] += (perf_counter() - start) / len(test)
        scores[name] = entropy((probabilities + np.array(passes)) / (1 + len(models))).tolist()
    timed = _time(cohort, config, primary) if fold == 0 else None
    for state in work.glob("*.ckpt"):  # a comparison is never extended
        state.unlink()
    return Measured(probabilities.tolist(), scores, seconds, timed)._asdict()


@exact()
def _probabilities(classifier: Classifier, inputs: Output) -> np.ndarray:
    return classifier(*as_batch(classifier, inputs))[0, 0].softmax(0).cpu().numpy()


def _time(cohort: CachedCohort, config: Config, classifier: Classifier) -> float | None:
    """Seconds for sampling and the model, warm, as in the paper's Table 4. None once the files are gone."""
    networks, seconds = config.networks.load(), []
    for entry in [cohort.entries[0], *cohort.entries[:: max(1, len(cohort.entries) // TIMED_SCANS)][:TIMED_SCANS]]:
        try:
            scan = read_source(entry.case.source)
        except ScanError:
            return None
        start = perf_counter()
        _probabilities(classifier, without_measures(StagedScan.of(scan, networks).inputs, cohort.recipe))
        seconds.append(perf_counter() - start)
    return median(seconds[1:])
