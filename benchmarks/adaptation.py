"""A model of one hospital, adapted with a few patients of another and tested on that one's others."""

import csv
import json
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from .bench import CPU, Bench, table
from .hospitals import HEALTHY
from .lesions import csv_rows

LOCAL, DRAWS = 60, range(5)  # patients, half of them diseased
FIGURES = {"auroc": "AUROC", "miss_rate": "Diseased cleared", "cleared_rate": "Healthy cleared"}


def patients_of(folder: Path) -> list[list[str]]:
    """The healthy ones, and the diseased."""
    sick = {row.get("patient", row["scan"]): row["label"] not in HEALTHY for row in csv_rows(folder / "labels.csv")}
    return [[patient for patient in sick if sick[patient] == side] for side in (False, True)]


def words_for(folder: Path, labels: Path | None = None) -> list[Any]:
    (healthy,) = HEALTHY & {row["label"] for row in csv_rows(folder / "labels.csv")}
    return ["--source", folder / "scans", "--labels", labels or folder / "labels.csv", "--negative", healthy, *CPU]


def split_table(bench: Bench, folder: Path, draw: int) -> list[Path]:
    """A table of the patients drawn, and one of the others."""
    rng, rows = np.random.default_rng(draw), list(csv_rows(folder / "labels.csv"))
    drawn = {str(patient) for side in patients_of(folder) for patient in rng.permutation(side)[: LOCAL // 2]}
    paths = [bench.folder / "local.csv", bench.folder / "others.csv"]
    for path, local in zip(paths, (True, False), strict=True):
        with path.open("w", newline="") as file:
            (writer := csv.DictWriter(file, list(rows[0]))).writeheader()
            writer.writerows(row for row in rows if (row.get("patient", row["scan"]) in drawn) == local)
    return paths


def rows(bench: Bench, first: Path, second: Path) -> Iterator[list[Any]]:
    name, found = f"{first.name}-{second.name}", {"old": [], "adapted": [], "fresh": []}
    bench.command("erf", "cv", *words_for(first), "--learning_curve", "false", "--out", old := f"model-{first.name}")
    for draw in DRAWS:
        local, others = split_table(bench, second, draw)
        models = {"old": old, "adapted": f"{name}-adapted-{draw}", "fresh": f"{name}-fresh-{draw}"}
        for kind, start in (("adapted", ["--ckpt", f"{old}/best.ckpt"]), ("fresh", [])):
            words = *words_for(second, local), *start, "--learning_curve", "false"
            bench.command("erf", "cv", *words, "--out", models[kind])
        for kind, model in models.items():
            out = f"{name}-test-{kind}-{draw}"
            bench.command("erf", "test", "--ckpt", f"{model}/best.ckpt", *words_for(second, others), "--out", out)
            found[kind].append(json.loads((bench.folder / out / "metrics.json").read_text()))
    for kind, tests in found.items():
        means = [float(np.mean([test[key] for test in tests])) for key in FIGURES]
        yield [first.name, second.name, kind, *means, " ".join(f"{test['miss_rate']:.3f}" for test in tests)]


def run(bench: Bench) -> None:
    if not bench.cohorts:
        print("\nNo folder of cohorts was given, so the table of adaptation is left out.")
        return
    folders = sorted(path.parent for path in bench.cohorts.absolute().glob("*/labels.csv"))
    two_classes = [folder for folder in folders if len({row["label"] for row in csv_rows(folder / "labels.csv")}) == 2]
    # The second needs as many patients again, to test on.
    pairs = [(a, b) for a, b in permutations(two_classes, 2) if min(map(len, patients_of(b))) >= LOCAL]
    header = ["Trained on", "Adapted to", "Model", *FIGURES.values(), "Diseased cleared, by draw"]
    table(f"With {LOCAL} local patients", header, (row for pair in pairs for row in rows(bench, *pair)))
