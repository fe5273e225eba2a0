"""An output folder belongs to one run. The same run resumes there, and any other is refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from .access import file_mode
from .disk import DRAFT, digest, read_json, remove, write_json, write_text
from .errors import ErfError, some

VERSION = 1
STATE = ".erf"
EXTENDED = "extended"  # in STATE, while the results are those of fewer epochs than the run now has
FINDINGS = "findings"  # in STATE
OWNED = "owns-"  # in STATE, before the name of each of `own_folders`
OUTPUTS = (
    "best.ckpt",
    "split.json",
    "metrics.json",
    "predictions.csv",
    "report.html",
    "results.csv",
    "tables.md",
    "runs.json",
)


class RunFolder(NamedTuple):
    """Where one model's results go. Each of several findings has its own, within the run's state."""

    out: Path
    state: Path
    logs: Path
    finding: str = ""

    @classmethod
    def of(cls, out: Path) -> "RunFolder":
        return cls(out, out / STATE, out / "logs")

    @property
    def work(self) -> Path:
        return self.state / "work"

    def of_finding(self, finding: str, stem: str) -> "RunFolder":
        return RunFolder(own := self.state / FINDINGS / stem, own, self.logs / stem, finding)


def results_in(out: Path) -> list[Path]:
    """What ERF may have written there. The folder itself can be the user's own."""
    names = (STATE, *OUTPUTS, "logs", "curve.json", "uncertainty.csv", "accuracy_time.png")
    return [out / name for name in (*names, *own_folders(out))] if (out / STATE).exists() else []


def own_folders(out: str | Path) -> dict[str, str]:
    """Those in `out` that ERF fills, each with a pattern for the names that it gives there. Those are never scans."""
    return {mark.name.removeprefix(OWNED): mark.read_text() for mark in Path(out, STATE).glob(f"{OWNED}*")}


def claim_subfolder(out: Path, name: str, pattern: str) -> None:
    """Make it one of `own_folders`, unless it is the user's."""
    folder = out / name
    if name not in own_folders(out) and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ErfError(f"{folder.absolute()} exists, and ERF did not write it. Move it, or give another --out.")
    write_text(out / STATE / f"{OWNED}{name}", pattern)
    for draft in folder.glob(f"{DRAFT}*"):  # left by a run that was killed
        remove(draft)


def saved_settings(out: Path) -> dict[str, Any]:
    return read_json(out / STATE / "run.json") or {}


def check_folder(out: Path, settings: dict[str, Any]) -> None:
    """Refuse a folder that holds results of a run with other `settings`. Only the keys given are compared."""
    saved = saved_settings(out)
    if _extends(saved, settings):
        saved["trainer"] = settings["trainer"]
    if saved.get("version", VERSION) > VERSION:
        raise ErfError(f"{out} was written by a newer ERF. Upgrade ERF, or give another --out.")
    results = [name for name in OUTPUTS if (out / name).exists()] + [p.name for p in out.glob(f"{STATE}/*/[!.]*")]
    other = [name for name, value in settings.items() if digest(saved.get(name)) != digest(value)]
    if results and other:
        why = f"a run that differs in {some(other)}" if saved else f"{results[0]} from another run"
        raise ErfError(f"{out.absolute()} holds {why}. Give another --out, or delete that run.")


def _extends(saved: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Whether the Trainer's arguments differ only by more epochs."""
    before, now = saved.get("trainer"), settings.get("trainer")
    if not before or not now or now["max_epochs"] <= before["max_epochs"]:
        return False
    return digest(before | {"max_epochs": now["max_epochs"]}) == digest(now)


@contextmanager
def claim_folder(out: Path, settings: dict[str, Any], parts: dict[str, Any] | None = None) -> Iterator[Path]:
    """Hold the folder against other processes, and yield the place for the run's own state.

    `parts` are the settings of parts of the run, which may come and go, but never change.
    """
    parts = parts or {}
    check_folder(out, settings)
    state = out / STATE
    state.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state / "lock", mode=file_mode()).acquire(timeout=2)
    except Timeout as error:
        raise ErfError(f"another run is writing to {out}. Wait for it, or give another --out.") from error
    with lock:
        saved = saved_settings(out) if parts else {}
        check_folder(out, settings | {name: value for name, value in parts.items() if name in saved})
        if _extends(saved_settings(out), settings):  # each fold is finished again, from the state that it left
            for own in list(state.glob(f"{FINDINGS}/*")) or [state]:
                (own / EXTENDED).touch()
                for record in own.glob("work/*.json"):
                    record.unlink()
        write_json(state / "run.json", saved | {"version": VERSION} | parts | settings, indent=1)
        for draft in [*out.glob(f"{DRAFT}*"), *state.rglob(f"{DRAFT}*")]:  # left by a run that was killed
            remove(draft)
        yield state
