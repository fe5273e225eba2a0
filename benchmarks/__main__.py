"""`make bench`: every ratio from one run. Start nothing else meanwhile."""

import argparse
import platform
import tempfile
from pathlib import Path

from erf_lightning.workers import cores

from . import (
    adaptation,
    backbones,
    baselines,
    commands,
    formats,
    gpu,
    hospitals,
    lesions,
    one_scan,
    overhead,
    promise,
    scale,
    worklist,
)
from .bench import Bench

SECTIONS = {
    "scan": one_scan.run,
    "formats": formats.run,
    "commands": commands.run,
    "worklist": worklist.run,
    "lesions": lesions.run,
    "hospitals": hospitals.run,
    "adaptation": adaptation.run,
    "baselines": baselines.run,
    "overhead": overhead.run,
    "backbones": backbones.run,
    "gpu": gpu.run,
    "scale": scale.run,
    "promise": promise.run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=Path, help="real scans; the first DICOM series is the one timed in detail")
    parser.add_argument("--lesions", type=Path, help="a CSV file with the columns path, kind and lesion_slices")
    parser.add_argument("--cohorts", type=Path, help="a folder of cohorts, each a folder with scans/ and labels.csv")
    parser.add_argument("--monai", help="a Python that has monai and itk")
    parser.add_argument("--device", help="for the section gpu (default: cuda, if there is one)")
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=list(SECTIONS)[:-2], help="default: all but scale and promise"
    )
    parser.add_argument("--lengths", nargs="+", type=int, default=[40, 300, 1500], help="slices, for the formats")
    args = parser.parse_args()
    print(f"{cores()} threads, {platform.machine()}, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), args.scans, args.lesions, args.cohorts, args.monai, args.device, args.lengths)
        for name in args.only:
            SECTIONS[name](bench)
