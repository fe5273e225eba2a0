import signal
import subprocess
import time
from pathlib import Path

import psutil

from erf_lightning.store.store import Store
from tests.support import BIN


def start(words, folder="."):
    Path(folder).mkdir(exist_ok=True)
    with Path(folder, "log").open("a") as log:
        return psutil.Popen(
            [BIN / words[0], *map(str, words[1:])],
            cwd=folder,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell passes it on ignored
        )


def finish(words, folder="."):
    status = start(words, folder).wait(600)
    assert status == 0, Path(folder, "log").read_text()


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)


def all_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(alive, processes)), 30)
    return True


def contents(cache):
    """Every array in the cache's one store."""
    (store,) = map(Store, Path(cache).glob("*.zarr"))
    values = {(group.name, key): store.read(group.name, key) for group in store.groups() for key in store.arrays(group)}
    return {name: (output.array.tobytes(), output.attributes) for name, output in values.items()}
