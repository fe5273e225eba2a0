"""Time and memory in each format, from short scans to very long ones."""

import multiprocessing
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import nibabel
import numpy as np
import psutil
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from erf_lightning import Scan, Screener, read_scan
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey
from erf_lightning.workers import threaded

from .bench import Bench, seconds, table

ENCODERS = {
    "JPEG Lossless": (
        uid.JPEGLosslessSV1,
        partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1, bitspersample=16),
    ),
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "JPEG 2000": (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="J2K", reversible=True)),
}
FORMATS = ("DICOM", *ENCODERS, "DICOM, zipped", "NIfTI", "NIfTI, gzipped", "PNG")


def stretched(scan: Scan, count: int) -> Scan:
    """The same chest in `count` slices, each a blend of its two nearest, so that no two are alike."""
    voxels = np.empty((count, *scan.shape[1:]), np.int16)
    for index, place in enumerate(np.linspace(0, len(scan) - 1, count)):
        before = min(int(place), len(scan) - 2)
        voxels[index] = cv2.addWeighted(
            scan.plane(before), before + 1 - place, scan.plane(before + 1), place - before, 0
        )
    return Scan(voxels, (round(scan.spacing[0] * len(scan) / count, 3), *scan.spacing[1:]))


def save(scan: Scan, path: Path, kind: str) -> Path:
    """In one of FORMATS. Returns `path`, with a suffix if it needs one."""
    if "NIfTI" in kind:
        path = path.with_suffix(".nii.gz" if "gzipped" in kind else ".nii")
        nibabel.Nifti1Image(scan.voxels.T, np.diag([*(-size for size in scan.spacing[::-1]), 1])).to_filename(path)
    elif kind == "PNG":
        path.mkdir()
        for index, plane in enumerate(scan.voxels):
            Image.fromarray(to_grey(plane, LUNG_WINDOW)).save(path / f"{index:04}.png", compress_level=1)
    else:
        images = dicom_slices(scan, "bench", "bench")
        if kind in ENCODERS:
            threaded(partial(_compress, *ENCODERS[kind]), images)
        write_dicom(images, path)
    return Path(shutil.make_archive(str(path), "zip", path)) if kind.endswith(" zipped") else path


def _compress(syntax: str, encode: Any, image: Dataset) -> None:
    pixels = np.frombuffer(image.PixelData, "<u2").reshape(image.Rows, image.Columns)
    image.add_new("PixelData", "OB", encapsulate([bytes(encode(pixels))]))
    image.file_meta.TransferSyntaxUID = syntax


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
    return seconds(lambda: screener.predict(path), 5), (max(sizes) - sizes[0]) / 1e6


def rows(bench: Bench) -> Iterator[list[Any]]:
    base = read_scan(bench.scan)
    for count in bench.lengths:
        scan = stretched(base, count)
        for kind in FORMATS:
            (folder := bench.folder / "formats").mkdir()
            path = save(scan, folder / "scan", kind)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                own, memory = pool.submit(measure, bench.checkpoint, path).result()
            rival = bench.monai(path)
            yield [kind, count, own, rival, rival and rival / own, memory]
            shutil.rmtree(folder)


def run(bench: Bench) -> None:
    table("Formats", ["Format", "Slices", "ERF, s", "MONAI, s", "Ratio", "Peak over idle, MB"], rows(bench))
