"""What the sections share: a scratch folder, a model, a scan, and ways to time and print."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.models.precision import native_bfloat16
from erf_lightning.scans.find import find_scans
from erf_lightning.workers import cores

BIN = Path(sys.executable).parent
CPU = "--device", "cpu"


@dataclass
class Bench:
    folder: Path
    scans: Path | None
    lesions: Path | None
    cohorts: Path | None
    monai_python: str | None
    device: str | None  # for the GPU's rows; all others are the processor's
    lengths: list[int]  # in slices, for the formats

    @cached_property
    def checkpoint(self) -> Path:
        """The default recipe with pretrained weights. Its few phantoms change no timing."""
        self.command("erf", "fit", "--dataset", "demo", "--patients", "16", "--out", "model", *CPU)
        return self.folder / "model" / "best.ckpt"

    @cached_property
    def scan(self) -> Path:
        """The first real DICOM series, or else a phantom of a usual size in JPEG Lossless."""
        if real := [source for source in find_scans([self.scans] if self.scans else []) if source.kind == "dicom"]:
            return Path(real[0].path)
        from .formats import save

        return save(
            make_phantom(0, "ground-glass", size=512, slices=150).scan, self.folder / "phantom", "JPEG Lossless"
        )

    def command(self, program: str, *words: object) -> tuple[float, float]:
        """Seconds, and the peak resident MB of the process and its workers together."""
        start, peak = time.perf_counter(), 0
        with (self.folder / "log").open("w") as log:
            process = psutil.Popen([BIN / program, *map(str, words)], cwd=self.folder, stdout=log, stderr=log)
            while True:
                with suppress(psutil.Error):
                    peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
                with suppress(psutil.TimeoutExpired):
                    status = process.wait(0.25)
                    break
        if status not in (0, 3):
            raise RuntimeError((self.folder / "log").read_text())
        return time.perf_counter() - start, peak / 1e6

    def monai(self, path: Path) -> float | None:
        """MONAI's seconds at its faster precision."""
        if not self.monai_python:
            return None
        script = Path(__file__).with_name("monai_rival.py")
        words = [self.monai_python, script, path, str(cores()), str(native_bfloat16())]
        done = subprocess.run(words, capture_output=True, check=True)
        return json.loads(done.stdout.splitlines()[-1])


def seconds(work: Callable[[], Any], repeats: int = 7) -> float:
    """The median, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def table(title: str, header: list[str], rows: Iterable[list[Any]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        cells = (
            "" if v is None else (f"{v:.3g}" if v < 100 else f"{v:.0f}") if isinstance(v, float) else str(v)
            for v in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
