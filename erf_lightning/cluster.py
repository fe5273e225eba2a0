"""Run the local pool's jobs on a Dask cluster whose workers see the same files."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from .access import umask, withholding
from .errors import ErfError, ScanError, import_extra
from .workers import CRASHED, attempt

AHEAD = 512  # jobs that the scheduler holds at once


def on_cluster(address: str, function: Any, jobs: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield each job as it ends, with its result. Dask itself repeats the jobs of a lost worker."""
    dask = import_extra("distributed", "cluster")
    try:
        client = dask.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ErfError(f"no Dask scheduler answers at {address}. Check the address.") from error
    bits = umask()
    with client:
        todo, running, ended = iter(jobs), {}, dask.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for job in islice(todo, count):
                # In a lambda, or Dask would take a dataclass apart in search of tasks.
                future = client.submit(lambda job=job: _attempt(function, job, bits), pure=False)
                running[future] = job
                ended.add(future)

        submit(AHEAD)
        for future in ended:
            try:
                result = future.result()
            except dask.KilledWorker:
                result = ScanError(CRASHED)
            yield running.pop(future), result
            submit(1)


def _attempt(function: Any, job: Any, bits: int) -> Any:
    """A worker was not started by the command, so it must be told which permissions to withhold."""
    with withholding(bits):
        return attempt(function, job)
