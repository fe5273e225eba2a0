import csv
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
from PIL import Image

from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
SMALL_NETWORK = "mobilenetv3_small_100.lamb_in1k"
TINY = ["--size", 32, "--workers", 0, "--trainer.max_epochs", 1, "--model.layers", 1, "--model.width", 24]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


def run(program, *words):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        try:
            status = program([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
    return Ran(status, out.getvalue(), err.getvalue())


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def json_of(path):
    return json.loads(Path(path).read_text())


def save_nifti(scan, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(scan.voxels.T, np.diag([*(-size for size in scan.spacing[::-1]), 1])).to_filename(path)
    return Path(path)


def save_dicom(scan, folder, patient="p", study="s", **tags):
    images = dicom_slices(scan, patient, study)
    for image in images:
        image.update(tags)
    write_dicom(images, Path(folder))
    return Path(folder)


def save_images(voxels, folder, name="{:04}.png"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index, plane in enumerate(voxels):
        Image.fromarray(to_grey(plane, LUNG_WINDOW)).save(Path(folder, name.format(index)))
    return Path(folder)


def write_paper_data(data, patients=7, slices=66):
    """Phantoms in the real layouts of CC-CCII and Lung-PET-CT-Dx."""
    for number in range(patients):
        for offset, label in enumerate(["Normal", "NCP", "CP"]):
            patient = 3 * number + offset
            scan = make_phantom(patient, "ground-glass" if offset else "none", size=48, slices=slices).scan
            save_images(scan.voxels, data / "ccii" / label / str(patient) / str(1000 + patient))
        name = f"Lung_Dx-A{number:04}"
        series = data / "lung-pet-ct-dx/manifest-1/Lung-PET-CT-Dx" / name / "04-25-2007-NA-Thorax-1" / "2.000000-B70f-2"
        save_dicom(make_phantom(500 + number, "nodule", size=48, slices=slices).scan, series, name)
