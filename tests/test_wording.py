import pytest
from hypothesis import given
from hypothesis import strategies as st

from erf_lightning.reports.page import decimal, percent


@pytest.mark.parametrize(
    ("value", "share", "number"),
    [
        (0.999, "99.9%", "0.999"),
        (0.99999, ">99.9%", ">0.999"),
        (0.002, "0.2%", "0.002"),
        (1, "100%", "1.00"),
        (0.874, "87%", "0.87"),
    ],
)
def test_by_hand(value, share, number):
    assert (percent(value), decimal(value)) == (share, number)


@given(st.floats(1e-9, 0.01))
def test_nearly_all_is_not_all_and_nearly_none_not_none(little):
    shown = {percent(little), percent(1 - little), decimal(little), decimal(1 - little)}
    assert not shown & {"0%", "0.0%", "100%", "100.0%", "0.00", "0.000", "1.00", "1.000"}
