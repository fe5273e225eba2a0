"""Group items by what they share, keeping their order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def linked(marks: Sequence[Iterable[Hashable]]) -> list[int]:
    """For each item's marks, a number that it shares with every item joined to it by a chain of common marks."""
    parents, first = list(range(len(marks))), dict[Hashable, int]()

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for index, own in enumerate(marks):
        for mark in own:
            parents[root(index)] = root(first.setdefault(mark, index))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(index), len(numbers)) for index in range(len(marks))]
