"""Keep the cores busy: threads within one scan, processes or a Dask cluster across many."""

import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil
from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError
from tqdm import tqdm

from .errors import NO_GPU_MEMORY, NO_MEMORY, ErfError, ScanError, out_of_gpu_memory, out_of_memory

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
            results = _in_processes(function, jobs, count)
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
        return ScanError(NO_GPU_MEMORY if out_of_gpu_memory(error) else NO_MEMORY)


def _in_processes(
    function: Callable[[Job], Out], jobs: Sequence[Job], count: int
) -> Iterator[tuple[Job, Out | ScanError]]:
    threads, lost = max(1, cores() // count), list[Job]()
    yield from _survivors(function, jobs, count, threads, lost)
    # A process may have died for the memory that the others took, so each such job gets a second try, alone.
    guilty: list[Job] = []
    yield from _survivors(function, lost, 1, threads, guilty)
    yield from ((job, ScanError(CRASHED)) for job in guilty)


def _survivors(
    function: Callable[[Job], Out], jobs: Sequence[Job], count: int, threads: int, lost: list[Job]
) -> Iterator[tuple[Job, Out | ScanError]]:
    """A job whose process dies goes to `lost`. Each process is a pool of its own, so that it takes no other along."""
    todo, running = deque(jobs), dict[Future[Any], tuple[Job, ProcessPoolExecutor]]()
    with ExitStack() as pools:

        def submit(pool: ProcessPoolExecutor | None) -> None:
            if pool is None:
                pool = one_process(threads)
                pools.callback(pool.shutdown, kill_workers=True)  # quicker than unloading torch
            try:
                future = pool.submit(attempt, function, todo[0])
            except TerminatedWorkerError:  # it died between two jobs
                return submit(None)
            running[future] = todo.popleft(), pool

        while todo and len(running) < count:
            submit(None)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, pool), died = running.pop(future), isinstance(future.exception(), TerminatedWorkerError)
                if todo:
                    submit(None if died else pool)
                if not died:
                    yield job, future.result()
                else:
                    lost.append(job)
            if len(lost) > MOST_CRASHES:
                raise ErfError("the worker processes keep dying, most likely for lack of memory. Lower --workers.")


def one_process(threads: int) -> ProcessPoolExecutor:
    """A fresh interpreter, which imports neither the user's script nor what this process has, and ends with it."""
    warnings.filterwarnings("ignore", module="loky")  # it remarks on replacing a process that has grown
    # Workers are killed. Python's trackers, which are processes too, tidy up after them, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    return ProcessPoolExecutor(
        1, initializer=_start_process, initargs=[os.getpid()], env={"OMP_NUM_THREADS": str(threads)}
    )


def _start_process(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_follow, args=[parent], daemon=True).start()


def _follow(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    os._exit(1)
