"""Time and memory at 2,500 and 25,000 small scans. Each is three slices of 48 pixels."""

from collections.abc import Iterator
from typing import Any

import nibabel
import numpy as np

from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.store.upkeep import size_of

from .bench import CPU, Bench, table

COUNTS = (2_500, 25_000)
SMALL = ("--size", 32, "--slices", 2, *CPU)


def rows(bench: Bench) -> Iterator[list[Any]]:
    bench.command("erf", "fit", "--dataset", "demo", "--patients", 16, *SMALL, "--out", "small")
    scans = [make_phantom(patient, size=48, slices=14).scan for patient in range(50)]
    for count in COUNTS:
        inbox = bench.folder / f"inbox-{count}"
        for index in range(count):
            scan, path = scans[index % 50], inbox / "ab"[index % 2] / f"{index}.nii"
            voxels = scan.voxels[5:8].copy()
            voxels[0, 0, 0] = index  # no two alike
            path.parent.mkdir(parents=True, exist_ok=True)
            nibabel.Nifti1Image(voxels.T, np.diag([*(-size for size in scan.spacing[::-1]), 1])).to_filename(path)
        build = "erf-cache", "build", "--source", inbox, *SMALL, "--cache", f"cache-{count}"
        predict = "erf", "predict", "--ckpt", "small/best.ckpt", inbox, "--out", f"out-{count}", *CPU
        cv = (
            "erf",
            "cv",
            "--source",
            inbox,
            *SMALL,
            "--cache",
            f"cache-{count}",
            "--negative",
            "a",
            "--out",
            f"cv-{count}",
        )
        for name, words in {
            "erf check": ("erf", "check", inbox),
            "erf-cache build": build,
            "erf-cache build, nothing to do": build,
            "erf cv, from that cache": cv,
            "erf predict": predict,
            "erf predict, nothing to do": predict,
        }.items():
            time, memory = bench.command(*words)
            yield [name, count, time, 1000 * time / count, memory]
        yield [
            f"Store: {size_of(bench.folder / f'cache-{count}') / count / 1000:.0f} kB per scan",
            count,
            None,
            None,
            None,
        ]


def run(bench: Bench) -> None:
    table("Scale", ["Command", "Scans", "Seconds", "ms per scan", "Peak MB"], rows(bench))
