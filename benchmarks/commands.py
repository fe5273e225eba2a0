"""The commands as users type them: from a cold start, and on many scans."""

import shutil
import subprocess
from uuid import uuid4

from pydicom import dcmread

from erf_lightning import Screener

from .bench import BIN, CPU, Bench, seconds, table

FEW, MANY = 16, 66  # the difference is 50 scans, without start-up


def run(bench: Bench) -> None:
    def cold(program: str, *words: object) -> None:
        subprocess.run([BIN / program, *map(str, words)], capture_output=True, check=True, cwd=bench.folder)

    model = bench.checkpoint
    starts = {
        'python -c "import torch"': lambda: cold("python", "-c", "import torch"),
        "erf --help": lambda: cold("erf", "--help"),
        "erf predict, one scan": lambda: cold(
            "erf", "predict", "--ckpt", model, bench.scan, "--out", uuid4().hex, *CPU
        ),
    }
    times = {name: seconds(work, 5) for name, work in starts.items()}
    table(
        "Cold start",
        ["Command", "Seconds", "Over torch's"],
        ([k, v, v / times[next(iter(times))]] for k, v in times.items()),
    )

    # Each copy has its own pixel size, or the store would keep it only once.
    images = [dcmread(file) for file in bench.scan.iterdir()]
    for index in range(MANY):
        folder = bench.folder / "many" / "ab"[index % 2] / f"{index:02}"
        folder.mkdir(parents=True)
        for number, image in enumerate(images):
            image.PixelSpacing = [round(size + 0.001, 3) for size in image.PixelSpacing]
            image.save_as(folder / f"{number}.dcm")
        if index == FEW - 1:
            shutil.copytree(bench.folder / "many", bench.folder / "few")
    screener = Screener.load(model, device="cpu")
    warm, rows = seconds(lambda: screener.predict(bench.scan), 15), []
    for name, words in {
        "erf predict": lambda inbox: ("erf", "predict", "--ckpt", model, inbox, "--out", f"{inbox}-out", *CPU),
        "erf-cache build": lambda inbox: ("erf-cache", "build", "--source", inbox, *CPU),
        "erf check": lambda inbox: ("erf", "check", inbox),
    }.items():
        (few, _), (many, memory) = bench.command(*words("few")), bench.command(*words("many"))
        rows.append([name, (many - few) / (MANY - FEW), (many - few) / (MANY - FEW) / warm, memory])
    table(f"{MANY - FEW} scans, start-up aside", ["Command", "Seconds per scan", "Over the warm call", "Peak MB"], rows)
