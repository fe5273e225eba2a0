import pytest

from benchmarks.promise import SCENARIOS, rates

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", list(SCENARIOS)[:2])
def test_the_whole_procedure_keeps_the_promise_on_new_patients_and_still_clears_the_healthy(name):
    promise, (missed, cleared) = SCENARIOS[name].config.max_miss, rates(SCENARIOS[name], 20).T
    assert missed.mean() < promise + 2 * missed.std(ddof=1) / len(missed) ** 0.5
    assert cleared.mean() > 2 * promise  # a model that cleared at random would equal the promise
