from types import SimpleNamespace

import numpy as np
import pytest

from erf_lightning.experiments import calibrated
from erf_lightning.options.training import Config


@pytest.mark.parametrize(("count", "trainings"), [(5, 10), (7, 21), (3, 15)])
def test_no_inner_answer_comes_from_a_model_that_saw_its_patient_or_the_test_fold(monkeypatch, count, trainings):
    patients, seen = np.arange(140) // 2, []
    cohort = SimpleNamespace(labels=patients % 2, patients=patients, recipe=SimpleNamespace(patches=True))
    folds = calibrated.assign_folds(cohort.labels, patients, count, 0)
    # Here a model is the patients that it trained on, and so is each of its answers.
    monkeypatch.setattr(
        calibrated, "train_helpers", lambda splits, _: seen.extend(splits) or [set(patients[s.train]) for s in splits]
    )
    monkeypatch.setattr(calibrated, "answers_for", lambda model, _, rows: [model] * len(rows))
    inner = calibrated.InnerFolds(cohort, Config(folds=count), folds)
    for fold in range(count):
        rows = np.flatnonzero(folds != fold)
        answers = inner.answers(rows)
        assert sorted(answers) == rows.tolist()
        for row, trained in answers.items():
            assert trained.isdisjoint({patients[row], *patients[folds == fold]})
            assert len(trained) >= 0.74 * len(set(patients[rows]))
    assert len(seen) == trainings
