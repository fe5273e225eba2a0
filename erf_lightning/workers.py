"""Keep the cores busy: threads within one scan, processes or a Dask cluster across many."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from .errors import NO_MEMORY, ErfError, ScanError, out_of_memory

Job = TypeVar("Job")
Out = TypeVar("Out")

MOST_PROCESSES = 8  # each holds its own torch; further cores become threads
JOBS_PER_PROCESS = 8  # fewer do not repay a process's start-up
MOST_CRASHES = 50
CRASHED = "the process reading it died, in a decoder or for lack of memory. Export the scan again."


def cores() -> int:
    """The threads that this process may use. OMP_NUM_THREADS sets it, as it does for torch."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("OMP_NUM_THREADS") or allowed)


def threaded(function: Callable[[Job], Out], jobs: Iterable[Job]) -> list[Out]:
    """Map over threads, for work that frees the GIL. One task a thread: a task per job costs more."""
    todo = list(jobs)
    count = min(cores(), len(todo))
    if count < 2:
        return [function(job) for job in todo]
    queue, done = deque(enumerate(todo)), {}

    def drain() -> None:
        try:
            while True:
                try:
                    index, job = queue.popleft()
                except IndexError:
                    return
                done[index] = function(job)
        finally:
            queue.clear()

    with ThreadPoolExecutor(count - 1) as pool:
        helpers = [pool.submit(drain) for _ in range(count - 1)]
        drain()
        for helper in helpers:
            helper.result()
    return [done[index] for index in range(len(todo))]


@dataclass(frozen=True)
class Workers:
    """Where jobs run: in `count` processes (0: this one; None: as suits the jobs), or on a cluster."""

    count: int | None = None
    scheduler: str | None = None

    def run(
        self, function: Callable[[Job], Out], jobs: Sequence[Job], title: str, among: int = 0
    ) -> Iterator[tuple[Job, Out | ScanError]]:
        """Yield each job as it ends, with its result or its ScanError. Any other error stops the run.

        `among` counts the jobs that are done already too. torch's last digits depend on its threads, so
        a resumed run must share out the cores as the first one did.
        """
        count = self.count
        if count is None:
            count = max(1, min(cores(), MOST_PROCESSES, max(among, len(jobs)) // JOBS_PER_PROCESS))
        results: Iterator[tuple[Job, Out | ScanError]]
        if self.scheduler:
            from .cluster import on_cluster

            results = on_cluster(self.scheduler, function, jobs)
        elif count:
            results = _in_processes(function, deque(jobs), count)
        else:
            results = ((job, attempt(function, job)) for job in jobs)
        pause = 0.1 if sys.stderr.isatty() else 60  # seconds between updates; a log needs few
        yield from tqdm(results, title, len(jobs), disable=len(jobs) < 2, mininterval=pause, maxinterval=60, unit="")


def attempt(function: Callable[[Job], Out], job: Job) -> Out | ScanError:
    try:
        return function(job)
    except ScanError as error:
        return ScanError(str(error))  # without the traceback, whose frames hold the voxels
    except Exception as error:
        if not out_of_memory(error):
            raise
        return ScanError(NO_MEMORY)


def _in_processes(
    function: Callable[[Job], Out], todo: deque[Job], count: int
) -> Iterator[tuple[Job, Out | ScanError]]:
    crashes, threads = 0, max(1, cores() // count)
    while todo:
        suspects: list[Job] = []
        yield from _until_crash(function, todo, count, threads, 2 * count, suspects)
        # A crash takes the whole pool with it. Alone in a process, the guilty job shows itself.
        again = deque(suspects)
        while again:
            guilty: list[Job] = []
            yield from _until_crash(function, again, 1, threads, 1, guilty)
            yield from ((job, ScanError(CRASHED)) for job in guilty)
            if (crashes := crashes + len(guilty)) > MOST_CRASHES:
                raise ErfError("the worker processes keep dying, most likely for lack of memory. Lower --workers.")


def _until_crash(
    function: Callable[[Job], Out], todo: deque[Job], count: int, threads: int, ahead: int, lost: list[Job]
) -> Iterator[tuple[Job, Out | ScanError]]:
    """Take jobs from `todo`, `ahead` at a time. If a process dies, the jobs under way go to `lost`."""
    # Workers are killed, which is quicker than unloading torch. Python then tidies up after them, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore::UserWarning:multiprocessing.resource_tracker")
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, context, _start_process, (threads,))
    running: dict[Future[Any], Job] = {}
    try:
        while todo or running:
            while todo and len(running) < ahead:
                future = pool.submit(attempt, function, todo[0])
                running[future] = todo.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                result = future.result()
                yield running.pop(future), result
    except BrokenProcessPool:
        lost.extend(running.values())
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown(cancel_futures=True)


def _start_process(threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
