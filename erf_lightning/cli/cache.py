"""`erf-cache build`, `info`, `verify` and `prune`."""

from contextlib import AbstractContextManager
from dataclasses import fields
from pathlib import Path

from ..access import as_private_as
from ..cohorts.cohort import class_counts
from ..errors import ErfError
from ..loading.guards import guarded
from ..loading.load import load_data
from ..options.data import DataOptions
from ..options.training import Config
from ..store import upkeep
from ..store.store import Store
from .configs import parse
from .main import Parser


def build(argv: list[str], **about: str) -> None:
    training = {field.name for field in fields(Config)} - {field.name for field in fields(DataOptions)}
    config = parse(Config, argv, training - {"ckpt"} | {"score"}, **about)
    with guarded([config]):
        data = load_data(config, config.networks, labelled=False)
    if not data.entries:
        raise ErfError("no scan could be cached, for the reasons above.")
    stores = ", ".join(sorted({str(Path(config.cache, entry.store.path.name)) for entry in data.entries}))
    print(f"{len(data.entries)} scans are in {stores}: {class_counts(entry.case for entry in data.entries)}.")
    if left := sum(item.kind != "row" for item in data.excluded):
        print(f"{left} scans were left out.")


def info(argv: list[str], **about: str) -> None:
    for store in _stores(argv, **about):
        print(*upkeep.describe(store), sep="\n")


def verify(argv: list[str], **about: str) -> None:
    for store in _stores(argv, **about):
        with _as_private(store):
            damaged = upkeep.verify(store)
        print(
            f"{store.path.name}: "
            + (f"removed {damaged} damaged arrays; the next build makes them again." if damaged else "no damage.")
        )


def prune(argv: list[str], **about: str) -> None:
    busy = []
    for store in _stores(argv, **about):
        try:
            with _as_private(store):
                print(f"{store.path.name}: freed {upkeep.prune(store) / 1e6:.1f} MB.")
        except ErfError as error:
            busy.append(str(error))
    if busy:
        raise ErfError(" ".join(busy))


def _as_private(store: Store) -> AbstractContextManager[None]:
    return as_private_as([store.path / "cohort.json"], [store.path])


def _stores(argv: list[str], prog: str, description: str) -> list[Store]:
    parser = Parser(prog, description=description)
    parser.add_argument("--cache", type=Path, default="cache", help="the folder that holds the stores (default: cache)")
    cache = parser.parse_args(argv).cache
    if not (stores := upkeep.stores_in(cache)):
        print(f"{cache} holds no store. `erf-cache build` makes one.")
    return stores
