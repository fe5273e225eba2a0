import os
import subprocess
import time

import psutil

from erf_lightning.workers import Workers
from tests.support import BIN


def test_a_worker_that_dies_between_two_jobs_loses_none():
    def who(job):
        return os.getpid()

    results = Workers(1).run(who, range(4), "Jobs")
    first, worker = next(results)
    time.sleep(0.5)  # it ends its next job, and waits
    psutil.Process(worker).kill()
    time.sleep(0.5)
    assert sorted([first, *(job for job, pid in results if isinstance(pid, int))]) == [0, 1, 2, 3]


def test_a_build_in_workers_ends_without_a_warning():
    words = ["build", "--dataset", "demo", "--patients", "2", "--size", "32", "--workers", "1"]
    plain = {name: value for name, value in os.environ.items() if name != "PYTHONWARNINGS"}
    done = subprocess.run([BIN / "erf-cache", *words], capture_output=True, text=True, env=plain, check=True)
    assert "Warning" not in done.stderr
