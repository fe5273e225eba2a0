"""One variant of a comparison: a task, a sampler and a slice budget, cross-validated as the paper does it."""

from dataclasses import replace
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import nn

from ..disk import read_json, write_json
from ..errors import ScanError
from ..evaluation.calibration import entropy, softmax
from ..loading.cached import CachedCohort
from ..models.classifier import Classifier
from ..models.device import exact
from ..options.training import Config
from ..reader import read_source
from ..sampling.networks import shared_networks
from ..sampling.stages import Stages
from ..sampling.table import Output
from ..screening.answer import as_batch
from ..training.datamodule import training_split
from ..training.train import train
from ..training.trainer import TrainingFiles
from .calibrated import answers_for

EXTRA_PASSES = 2  # ensemble members beside the primary model, or passes with dropout
MC_DROPOUT = 0.5
TIMED_SCANS = 3


def run_variant(
    cohort: CachedCohort, config: Config, folds: np.ndarray, scores: list[str], stem: Path, logs: Path
) -> dict[str, Any]:
    """Uncalibrated probabilities and each score for every scan, and the seconds that they take."""
    paths = [stem.with_name(f"{stem.name}-fold-{fold + 1}.json") for fold in range(config.folds)]
    for fold, path in enumerate(paths):
        if read_json(path) is None:
            write_json(path, _run_fold(cohort, config, folds, fold, scores, path, logs))
        for last in path.parent.glob(f"{path.stem}-*.ckpt"):
            last.unlink()
    parts = [read_json(path) for path in paths]
    order = np.argsort(np.argsort(folds, kind="stable"))
    return {
        "probabilities": np.concatenate([part["probabilities"] for part in parts])[order].tolist(),
        "scores": {
            name: np.concatenate([part["scores"][name] for part in parts])[order].tolist()
            for name in parts[0]["scores"]
        },
        "extra_seconds": {name: median(part["extra_seconds"][name] for part in parts) for name in parts[0]["scores"]},
        "seconds": parts[0]["seconds"],
    }


def _run_fold(
    cohort: CachedCohort, config: Config, folds: np.ndarray, fold: int, wanted: list[str], path: Path, logs: Path
) -> dict[str, Any]:
    test = np.flatnonzero(folds == fold)

    def model(name: str, config: Config) -> Classifier:
        files = TrainingFiles.named(f"{path.stem}-{name}", path.parent, logs)._replace(
            logs=logs / f"fold-{fold + 1}-{name}"
        )
        return train(training_split(cohort, np.flatnonzero(folds != fold), config.seed), config, files).classifier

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
    return {"probabilities": probabilities.tolist(), "scores": scores, "extra_seconds": seconds, "seconds": timed}


@exact()
def _probabilities(classifier: Classifier, inputs: Output) -> np.ndarray:
    return classifier.classify(classifier.fusion(*as_batch(classifier, inputs)))[0, 0].softmax(0).cpu().numpy()


def _time(cohort: CachedCohort, config: Config, classifier: Classifier) -> float | None:
    """Seconds for sampling and the model, warm, as in the paper's Table 4. None once the files are gone."""
    networks, seconds = shared_networks(cohort.recipe, config.weights), []
    for entry in [cohort.entries[0], *cohort.entries[:: max(1, len(cohort.entries) // TIMED_SCANS)][:TIMED_SCANS]]:
        try:
            scan = read_source(entry.case.source)
        except ScanError:
            return None
        start = perf_counter()
        _probabilities(classifier, Stages.of(scan, networks).inputs)
        seconds.append(perf_counter() - start)
    return median(seconds[1:])
