"""What holds for as long as a command that writes to stores runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..access import as_private_as
from ..options.data import CohortOptions
from ..runs import results_in
from ..store.leases import using
from ..store.store import Store


@contextmanager
def guarded(cohorts: Sequence[CohortOptions], out: Path | None = None, stores: Sequence[Store] = ()) -> Iterator[None]:
    """No prune touches the stores, and nothing written is more widely readable than the scans or their labels.

    `stores` are used without their scans. There, and where the scans are gone, a store's own mode speaks for them.
    """
    places = [place for options in cohorts for place in options.places]
    inputs = [root if root.exists() else store.path / "zarr.json" for root, store, _ in places]
    inputs += [store.path / "zarr.json" for store in stores]
    inputs += [table for options in cohorts for table in options.tables]
    used = [*stores, *(place.store for place in places)]
    outputs, earlier = [Path(options.cache) for options in cohorts], [store.path for store in used]
    if out:
        outputs, earlier = [*outputs, out], earlier + results_in(out)
    with as_private_as(inputs, outputs, earlier), using(used):
        yield
