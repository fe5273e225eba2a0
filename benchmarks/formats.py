"""Time and memory in each format, from short scans to very long ones."""

import multiprocessing
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import psutil
from PIL import Image

from erf_lightning import Scan, Screener, read_scan
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey

from .bench import Bench, seconds, table

LENGTHS = (40, 300, 1500)


def stretched(scan: Scan, count: int) -> Scan:
    """The same chest in `count` slices."""
    picks = np.linspace(0, len(scan.voxels) - 1, count).round().astype(int)
    return Scan(scan.voxels[picks], (round(scan.spacing[0] * len(scan.voxels) / count, 3), *scan.spacing[1:]))


def save(scan: Scan, path: Path) -> None:
    if ".nii" in path.name:
        nibabel.Nifti1Image(scan.voxels.T, np.diag([*(-size for size in scan.spacing[::-1]), 1])).to_filename(path)
    elif path.name == "dicom":
        write_dicom(dicom_slices(scan, "bench", "bench"), path)
    else:
        path.mkdir()
        for index, plane in enumerate(scan.voxels):
            Image.fromarray(to_grey(plane, LUNG_WINDOW)).save(path / f"{index:04}.png", compress_level=1)


def measure(checkpoint: Path, path: Path) -> tuple[float, float]:
    """Seconds, and peak MB above a process that has only loaded the model. For a new process."""
    screener, process, done = Screener.load(checkpoint, device="cpu"), psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    screener.predict(path)
    done.set()
    return seconds(lambda: screener.predict(path), 3), (max(sizes) - sizes[0]) / 1e6


def rows(bench: Bench) -> Iterator[list[Any]]:
    base = read_scan(bench.scan)
    for name in ("scan.nii", "scan.nii.gz", "dicom", "png"):
        for count in LENGTHS:
            scan, folder = stretched(base, count), bench.folder / "formats"
            folder.mkdir()
            save(scan, folder / name)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                own, memory = pool.submit(measure, bench.checkpoint, folder / name).result()
            rival, raw = bench.monai(folder / name), scan.voxels.nbytes / (2e6 if name == "png" else 1e6)
            yield [name.removeprefix("scan"), count, own, rival, rival and rival / own, memory, 300 + 1.5 * raw]
            shutil.rmtree(folder)


def run(bench: Bench) -> None:
    header = ["Format", "Slices", "ERF, s", "MONAI, s", "Ratio", "Peak over idle, MB", "Allowed, MB"]
    table("Formats", header, rows(bench))
