"""How each model does at its own hospital, and at the others."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from statistics import mean

import numpy as np
from sklearn.metrics import roc_auc_score

from erf_lightning import Scan, Screener, read_scan
from erf_lightning.anatomy.profile import lung_profile
from erf_lightning.loading.load import load_for_training
from erf_lightning.sampling.table import Output
from erf_lightning.screening.answer import answer_for

from .bench import CPU, Bench, table
from .lesions import csv_rows, marked_scans
from .rivals import RIVALS, Dino, Erf, Scorer

HEALTHY, LEFT_OUT = {"normal", "other"}, {"benign"}
SEEDS, DRAWS, FEW, SINGLE_SLICES = range(3), range(10), 20, 16
SINGLE = "single slices of the whole scans"
Measures = Iterator[tuple[str, float]]


class Hospital:
    """One cohort, as one model sees it."""

    def __init__(self, bench: Bench, folder: Path, model: Erf) -> None:
        labels = {row["label"] for row in csv_rows(folder / "labels.csv")} - LEFT_OUT
        self.options = {
            "source": str(folder / "scans"),
            "labels": str(folder / "labels.csv"),
            "cache": str(bench.folder / "cache"),
            "classes": sorted(labels),
            "negative": min(labels & HEALTHY),
        }
        self.bench, self.name, self.model = bench, folder.name, model
        self.cohort = load_for_training(replace(model.config, **self.options))
        self.inputs = [model.of_entry(entry) for entry in self.cohort.entries]
        self.all = np.arange(len(self.inputs))

    def learn(self, rows: np.ndarray, seed: int = 0) -> Scorer:
        return self.model.learn(self.cohort, self.inputs, rows, seed)

    def auroc(self, scorer: Scorer, rows: np.ndarray) -> float:
        return _auroc(scorer, [self.inputs[row] for row in rows], self.cohort.labels[rows])

    def cross_validate(self, seed: int) -> dict[str, float]:
        if isinstance(self.model, Dino):
            folds = self.cohort.folds(5, seed)
            scorers = [self.learn(self.all[folds != fold]) for fold in range(5)]
            scores = [scorers[fold](scan) for fold, scan in zip(folds, self.inputs, strict=True)]
            return {"auroc": roc_auc_score(self.cohort.labels, scores)}
        out, words = f"{self.name}-{self.model.fusion}-{seed}", [f"--{k}={v}" for k, v in self.options.items()]
        words.append("--learning_curve=false")
        self.bench.command("erf", "cv", *words, "--model.fusion", self.model.fusion, "--seed", seed, "--out", out, *CPU)
        return json.loads((self.bench.folder / out / "metrics.json").read_text())

    def from_few(self, seed: int) -> float:
        """Trained on FEW patients, half of them healthy, and tested on the rest."""
        rng, patients = np.random.default_rng(seed), self.cohort.patients
        drawn = [rng.permutation(np.unique(patients[self.cohort.labels == label]))[: FEW // 2] for label in (0, 1)]
        chosen = np.isin(patients, np.concatenate(drawn))
        return self.auroc(self.learn(self.all[chosen], seed), self.all[~chosen])


def at_home(hospital: Hospital) -> Measures:
    runs = [hospital.cross_validate(seed) for seed in SEEDS]
    for key, title in (("auroc", "its folds"), ("cleared_rate", "healthy cleared"), ("miss_rate", "diseased missed")):
        if key in runs[0]:
            yield f"{hospital.name}: {title}", mean(run[key] for run in runs)
    yield f"{hospital.name}: trained on {FEW} patients", mean(map(hospital.from_few, DRAWS))


def elsewhere(model: Erf, hospitals: list[Hospital], slices: list[Scan], labels: list[bool]) -> Measures:
    scorers = {hospital.name: hospital.learn(hospital.all) for hospital in hospitals}
    pairs = [(source.name, target) for source, target in permutations(hospitals, 2)]
    if model.fusion == "evidence":
        built_in = Screener.load(device="cpu").checkpoint.classifier
        scorers["No labels"] = lambda scan: answer_for(built_in, scan).logits[1]
        pairs += [("No labels", target) for target in hospitals]
    for name, target in pairs:
        yield f"{name} -> {target.name}", target.auroc(scorers[name], target.all)
    if inputs := [model.of_scan(scan) for scan in slices]:
        yield from ((f"{name} -> {SINGLE}", _auroc(scorer, inputs, labels)) for name, scorer in scorers.items())


def single_slices(path: Path) -> tuple[list[Scan], list[bool]]:
    """Evenly spaced within the lungs of each scan without a tumour, and whether each shows a lesion."""
    slices, labels = [], []
    for marked in marked_scans(path):
        if marked.kind != "tumour":
            profile = lung_profile(scan := read_scan(marked.path))
            places = np.linspace(*profile.slices[profile.lung > 0][[0, -1]], SINGLE_SLICES + 2)[1:-1].round()
            slices += [Scan(scan.voxels[int(place)][None].copy(), scan.spacing) for place in places]
            labels += [place in marked.slices for place in places]
    return slices, labels


def _auroc(scorer: Scorer, inputs: list[Output], labels: np.ndarray | list[bool]) -> float:
    return float(roc_auc_score(labels, [scorer(scan) for scan in inputs]))


def run(bench: Bench) -> None:
    if not bench.cohorts:
        print("\nNo folder of cohorts was given, so the table of hospitals is left out.")
        return
    folders = sorted(path.parent for path in bench.cohorts.absolute().glob("*/labels.csv"))
    singles, columns = single_slices(bench.lesions) if bench.lesions else ([], []), []
    for model in RIVALS.values():
        hospitals = [Hospital(bench, folder, model) for folder in folders]
        home = [measure for hospital in hospitals for measure in at_home(hospital)]
        columns.append(dict([*home, *elsewhere(model, hospitals, *singles)]))
    rows = ([name, *(column.get(name) for column in columns)] for name in columns[0])
    table("Hospitals, by AUROC unless said", ["Measure", *RIVALS], rows)
