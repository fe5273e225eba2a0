"""An output folder belongs to one run. The same run resumes there, and any other is refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .disk import DRAFT, digest, read_json, remove, write_json
from .errors import ErfError, some

VERSION = 1
STATE = ".erf"
OUTPUTS = ("best.ckpt", "split.json", "metrics.json", "predictions.csv", "report.html", "results.csv", "tables.md")


def check_folder(out: Path, settings: dict[str, Any]) -> None:
    """Refuse a folder that holds results of a run with other `settings`. Only the keys given are compared."""
    saved = read_json(out / STATE / "run.json") or {}
    if saved.get("version", VERSION) > VERSION:
        raise ErfError(f"{out} was written by a newer ERF. Upgrade ERF, or give another --out.")
    results = [name for name in OUTPUTS if (out / name).exists()] + [p.name for p in out.glob(f"{STATE}/*/[!.]*")]
    other = [name for name, value in settings.items() if digest(saved.get(name)) != digest(value)]
    if results and other:
        why = f"a run that differs in {some(other)}" if saved else f"{results[0]} from another run"
        raise ErfError(f"{out.absolute()} holds {why}. Give another --out, or delete that run.")


@contextmanager
def claim_folder(out: Path, settings: dict[str, Any]) -> Iterator[Path]:
    """Hold the folder against other processes, and yield the place for the run's own state."""
    check_folder(out, settings)
    state = out / STATE
    state.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state / "lock").acquire(timeout=2)
    except Timeout as error:
        raise ErfError(f"another run is writing to {out}. Wait for it, or give another --out.") from error
    with lock:
        check_folder(out, settings)
        write_json(state / "run.json", {"version": VERSION} | settings, indent=1)
        for draft in [*out.glob(f"{DRAFT}*"), *state.rglob(f"{DRAFT}*")]:  # left by a run that was killed
            remove(draft)
        yield state
