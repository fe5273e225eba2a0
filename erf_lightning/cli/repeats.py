"""Flags that are given twice. Both parsers would keep the last, and say nothing."""

import json
import sys
from collections.abc import Iterator

import yaml

from ..errors import ErfError
from ..grouping import grouped

LISTS = "source labels dataset negative classes label_column by runs tasks samplers budgets backbones fusions scores"
# Of two of these, either may be the one meant.
INPUTS = "ckpt labels series encoder_weights backbone_weights scan_column patient_column split"
STACKED = "config export label_column"  # their parsers take each in turn


def joined_lists(words: list[str]) -> list[str]:
    """`--by a --by b` and `--by a b` become `--by '[a, b]'`."""
    flags, joined = list(_flags(words)), []
    for name, _, own in flags:
        same = [flag for flag in flags if flag[0] == name]
        every = [value for _, more, _ in same for value in more]
        of_labels = name in ("negative", "classes", "label_column") and every and items_of(every[0]) != every[:1]
        if name not in LISTS.split() or not (len(every) > 1 or of_labels):
            joined += own
        elif own is same[-1][2]:  # in the last one's place, so that it still overrides a config before it
            joined.append(f"--{name}={json.dumps([item for value in every for item in items_of(value)])}")
    return joined


def check_repeats(words: list[str]) -> None:
    """A later setting overrides an earlier one, aloud. Of two inputs, neither is dropped."""
    for same in grouped(_flags(words), lambda flag: flag[0]):
        name, values = same[0][0], [values[0] for _, values, _ in same if values]
        builds_object = name.endswith("+") or name.count(".") > 1  # such as each callback's arguments
        if len(set(values)) < 2 or not name or name in STACKED.split() or builds_object:
            continue
        if name in INPUTS.split():
            raise ErfError(f"--{name} is given twice, as {values[0]} and as {values[-1]}. Give one.")
        print(f"note: --{name} is given more than once. The last counts: {values[-1]}.", file=sys.stderr)


def _flags(words: list[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each flag's name, the values after it, and all its words."""
    starts = [place for place, word in enumerate(words) if word.startswith("--") or word == "-h" or not place]
    for start, end in zip(starts, [*starts[1:], len(words)], strict=False):
        name, equals, value = words[start].partition("=")
        values = [*([value] if equals else []), *words[start + 1 : end]]
        yield name[2:] if name.startswith("--") else "", values, words[start:end]


def items_of(value: str) -> list[str]:
    """A value may itself be a list. Its items stay text, so that 01 and no remain labels."""
    if not (value.startswith("[") and value.endswith("]")):
        return [value]
    try:
        return list(map(str, yaml.load(value, yaml.BaseLoader)))
    except yaml.YAMLError as error:
        raise ErfError(f"{value} is no valid list. Write it as '[a, b]'.") from error
