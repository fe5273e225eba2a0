import pytest

from erf_lightning.cli.configs import parse
from erf_lightning.cli.main import erf
from erf_lightning.options.comparison import CompareConfig
from tests.support import run


@pytest.mark.parametrize(
    ("words", "name", "expected"),
    [
        ("--source a --seed 1 --source=b", "source", ["a", "b"]),
        ("--source 2020 2021", "source", ["2020", "2021"]),
        ("--source [old]scans", "source", "[old]scans"),
        ("--negative [no,01] --negative benign", "negatives", ["no", "01", "benign"]),
        ("--negative [normal,benign]", "negatives", ["normal", "benign"]),
        ("--negative [no,0]", "negatives", ["no", "0"]),
        ("--negative 0", "negatives", ["0"]),
        ("--by site --by sex", "by_columns", ["site", "sex"]),
        ("--label_column a --label_column b", "findings", ["a", "b"]),
        ("--label_column [no,01]", "findings", ["no", "01"]),
        ("--label_column a", "findings", []),
        ("--budgets 4 --budgets 8", "budgets", [4, 8]),
        ("--runs a b --out c", "runs", ["a", "b"]),
    ],
)
def test_a_list_takes_every_value(words, name, expected):
    assert getattr(parse(CompareConfig, words.split()), name) == expected


def test_a_setting_is_overridden_aloud(capsys):
    assert parse(CompareConfig, ["--seed", "1", "--seed=2", "--folds", "3", "--folds", "3"]).seed == 2
    assert capsys.readouterr().err == "note: --seed is given more than once. The last counts: 2.\n"


@pytest.mark.parametrize(
    "words",
    [
        "test --ckpt a --ckpt b",
        "predict x --ckpt a --ckpt=b",
        "check x --labels a --labels b",
    ],
)
def test_an_input_given_twice_is_refused(words):
    ran = run(erf, *words.split())
    assert (ran.status, "given twice, as a and as b" in ran.err) == (1, True)


def test_a_flag_that_a_command_has_no_use_for_is_named():
    assert "has no use for --folds, --warm_start." in run(erf, "test", "--folds", 3, "--warm_start=false").err
