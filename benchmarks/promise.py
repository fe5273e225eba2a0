"""The miss rate on new patients of models made as `erf fit` and `erf cv` make them, over many simulated cohorts.

Only the scans are simulated, as features or as small images. Inner folds, training, calibration, the threshold,
the refit and the decision are the shipped code, with its default settings, but that
the detector starts from random weights.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from erf_lightning.anatomy.chest import Verdict
from erf_lightning.cohorts.cohort import Case
from erf_lightning.evaluation.resampling import patient_shares
from erf_lightning.experiments.assessment import conclude
from erf_lightning.experiments.calibrated import answers_for, train_and_calibrate
from erf_lightning.loading.cached import CachedCohort
from erf_lightning.options.training import Config
from erf_lightning.sampling.recipe import Recipe
from erf_lightning.sampling.table import Output
from erf_lightning.store.build import Entry
from erf_lightning.store.record import Record
from erf_lightning.store.store import Store
from erf_lightning.training.callbacks import TrainingFiles
from erf_lightning.workers import Workers, cores

from .bench import Bench, table

CLASSES = ["normal", "a", "b"]
SLICES, FEATURES, NEW_PATIENTS = 4, 96, 600
TRAINED = {"frozen": False, "backbone": "test_resnet", "pretrained": False, "size": 32, "trainer": {"max_epochs": 12}}


class Scenario(NamedTuple):
    patients: int
    classes: int
    most_scans: int  # of one patient
    config: Config


SCENARIOS = {
    "60 patients, one scan each": Scenario(60, 2, 1, Config(pretrained=False)),
    "120 patients, three classes, up to 5 scans each": Scenario(120, 3, 5, Config(max_miss=0.1, pretrained=False)),
    "200 patients, a trained backbone": Scenario(200, 2, 1, Config(max_miss=0.1, **TRAINED)),
}


@dataclass(frozen=True)
class Simulated:
    """Stands in for a store's entry."""

    case: Case
    recipe: Recipe
    array: np.ndarray
    record: Record
    store = Store(Path("simulated"))
    patient = Entry.patient
    stand_in = False

    def inputs(self) -> Output:
        return Output(self.array, np.linspace(0, 1, SLICES).tolist(), list(range(SLICES)))


def simulate(rng: np.random.Generator, count: int, scenario: Scenario, recipe: Recipe) -> CachedCohort:
    """A patient's scans resemble each other. Disease shows in some slices, and is fainter in patients seen once."""
    entries = []
    for patient in range(count):
        label, scans = patient % scenario.classes, int(rng.integers(1, scenario.most_scans + 1))
        own, strength = rng.normal(size=FEATURES), rng.uniform(0.3, 2.5) + 0.1 * scans
        for scan in range(scans):
            array = own + rng.normal(size=(SLICES, FEATURES))
            shown = rng.random((SLICES, 1)) < 0.7
            if recipe.patches:  # four to a slice, each with its share of chest first; disease is in one
                patches = array[:, None, None] + rng.normal(size=(SLICES, 2, 2, FEATURES))
                patches[:, 0, 0, 8 * label : 8 * label + 8] += 3 * strength * shown * (label > 0)
                array = np.insert(patches, 0, 1, axis=3).astype(np.float16)
            else:
                array = 100 + 8 * own[0] + 20 * rng.normal(size=(SLICES, 32, 32))
                array[:, 8:24, 8:24] += 20 * strength * shown[..., None] * (label > 0)
                array = array.clip(0, 255).astype(np.uint8)
            record = Record(f"{patient}/{scan}", "", (SLICES,), None, [], Verdict("ok", "", "whole"), None, None)
            entries.append(Simulated(Case(None, str(patient), CLASSES[label]), recipe, array, record))
    return CachedCohort(entries, [], [], CLASSES[: scenario.classes])


def one_cohort(scenario: Scenario, seed: int) -> tuple[float, float]:
    """The shares of new diseased and healthy patients that its model clears."""
    config, rng = replace(scenario.config, seed=seed).resolved(), np.random.default_rng(seed)
    cohort, new = (simulate(rng, count, scenario, config.make_recipe()) for count in (scenario.patients, NEW_PATIENTS))
    with TemporaryDirectory() as folder:
        model = train_and_calibrate(
            cohort, config, np.arange(len(cohort.entries)), TrainingFiles.named("model", Path(folder), Path(folder))
        )
    answers = answers_for(model.module.classifier, new, np.arange(len(new.entries)))
    cleared = [conclude(new, model.policy, row, answer).decision == "normal" for row, answer in enumerate(answers)]
    sick, well = (patient_shares(rows, new.patients) for rows in (new.labels > 0, new.labels == 0))
    return float(np.average(cleared, weights=sick)), float(np.average(cleared, weights=well))


def rates(scenario: Scenario, cohorts: int) -> np.ndarray:
    """(cohorts, 2), from `one_cohort`."""
    return np.array(
        [pair for _, pair in Workers(cores()).run(partial(one_cohort, scenario), range(cohorts), "Cohorts")]
    )


def run(bench: Bench, cohorts: int = 100) -> None:
    def row(name: str) -> list[object]:
        missed, cleared = rates(SCENARIOS[name], cohorts).T
        promise, error = SCENARIOS[name].config.max_miss, missed.std(ddof=1) / cohorts**0.5
        return [name, promise, float(missed.mean()), float(error), float((missed > promise).mean()), cleared.mean()]

    header = ["Cohort", "Promise", "Mean miss rate", "Its standard error", "Models over the promise", "Healthy cleared"]
    table(f"The miss promise, over {cohorts} cohorts", header, map(row, SCENARIOS))
