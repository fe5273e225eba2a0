from dataclasses import replace

import pytest

from benchmarks.promise import SCENARIOS, rates

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", list(SCENARIOS)[:2])
def test_the_whole_procedure_keeps_the_promise_on_new_patients_and_still_clears_the_healthy(name):
    scenario = SCENARIOS[name]
    quick = replace(scenario.config, trainer={"max_epochs": 25})
    missed, cleared = rates(scenario._replace(config=quick), 20).T
    assert missed.mean() < quick.max_miss + 2 * missed.std(ddof=1) / len(missed) ** 0.5
    assert cleared.mean() > 2 * quick.max_miss  # a model that cleared at random would equal the promise
