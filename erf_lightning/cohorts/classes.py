"""From the table's labels to a model's classes. The healthy one comes first: all of ERF relies on that."""

from collections.abc import Collection, Iterable

from ..errors import ErfError, some
from .answers import DECISIONS
from .table import normalised

HEALTHY_NAMES = {"normal", "healthy", "negative", "control"}


def order_classes(labels: Iterable[str], negative: Collection[str] = (), usual: Collection[str] = ()) -> list[str]:
    """Several healthy labels make one class, under the first one's name."""
    return list(dict.fromkeys(class_of_each(labels, negative, usual).values()))


def class_of_each(labels: Iterable[str], negative: Collection[str] = (), usual: Collection[str] = ()) -> dict[str, str]:
    """For training: each label's class, beginning with the healthy ones.

    `negative` names those. Failing that, they are those that an earlier model knew, `usual`, or one that sounds so.
    """
    names = sorted(set(labels))
    listed = ", ".join(names[:12]) or "none"
    spellings = {normalised(name): name for name in reversed(names)}  # two tables may differ in case
    if len(spellings) < 2:
        raise ErfError(f"training needs two classes or more, and the usable scans have: {listed}. See `erf check`.")
    if taken := [name for name in names if name.casefold() in DECISIONS]:
        raise ErfError(f"a class cannot be called {taken[0]}, which is one of ERF's decisions. Rename it.")
    known = [name for name in map(normalised, usual) if name in spellings]
    guessed = sorted(HEALTHY_NAMES & spellings.keys() - set(known))
    healthy = list(dict.fromkeys(map(normalised, negative))) or known + guessed
    if not healthy or not spellings.keys() >= set(healthy) or (len(guessed) > 1 and not negative):
        raise ErfError(f"name the healthy class with --negative, or several in a list. The classes are: {listed}.")
    if len(healthy) == len(spellings):
        raise ErfError(f"--negative names every class ({listed}), which leaves no disease. Leave one out.")
    classes = {name: spellings[healthy[0]] for name in names if normalised(name) in healthy}
    return classes | {name: spellings[normalised(name)] for name in names if name not in classes}


def class_in_model(
    labels: Iterable[str], negative: Collection[str], classes: list[str], also_healthy: Collection[str]
) -> dict[str, str]:
    """For a test: which of a model's `classes` each label means. It learnt `also_healthy` as its first.

    Once `negative` has said which labels are healthy, a model of one disease takes the others for it.
    """
    names, healthy = sorted(set(labels)), set(map(normalised, negative))
    known = dict.fromkeys(map(normalised, also_healthy), classes[0]) | {normalised(name): name for name in classes}
    if flagged := [known[name] for name in sorted(healthy) if known.get(name, classes[0]) != classes[0]]:
        raise ErfError(
            f"--negative names {flagged[0]}, which this model was trained to flag. "
            "`erf cv --ckpt` makes a model for which it is healthy."
        )
    known |= dict.fromkeys(healthy, classes[0])
    present, foreign = set(map(normalised, names)), [name for name in names if normalised(name) not in known]
    # Beside the disease's own name, or where it sounds healthy, a foreign label may mean either.
    plain = len(classes) == 2 and healthy and healthy <= present and normalised(classes[1]) not in present
    if foreign and not (plain and HEALTHY_NAMES.isdisjoint(map(normalised, foreign))):
        raise ErfError(
            f"the model knows the classes {', '.join(classes)}, not {some(foreign)}. Name every healthy label with "
            "--negative, keep only some labels with --classes, or rename them in the table."
        )
    return {name: known.get(normalised(name), classes[-1]) for name in names}
