"""The demo cohort: phantoms written as DICOM, with a label table."""

import csv
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from ..disk import drafting
from ..scans.scan import Scan
from ..scans.source import Source
from ..workers import Workers
from .cohort import Cohort
from .labelled import join_table
from .phantom import Lesion, make_phantom
from .table import Columns, read_table

PATIENTS = 240
LESIONS: tuple[Lesion, ...] = ("none", "ground-glass", "none", "nodule")
SECOND_SCAN_SHARE = 0.15
FINDINGS, FINDING_SHARE = ("nodule", "effusion"), 0.4  # each is drawn without regard to the other
SCANNERS = ("Phantom A", "Phantom B")


def demo(sources: list[Source], root: Path, findings: tuple[str, ...] = ()) -> Cohort:
    return join_table(sources, read_table(root / "labels.csv", Columns(findings=findings)), [root])


def write_demo(
    root: Path,
    patients: int,
    workers: Workers,
    first: int = 0,
    lesions: Sequence[Lesion] = LESIONS,
    radius: float | None = None,
    findings: bool = False,
) -> None:
    """ROOT/scans/<scan>/, ROOT/labels.csv, and in ROOT/lesions.csv the slices that show each lesion.

    With `findings`, the table has a column for each of FINDINGS.
    """
    rng = np.random.default_rng(first)
    kinds = [lesions[i % len(lesions)] for i in rng.permutation(patients)]
    visits = 1 + (rng.random(patients) < SECOND_SCAN_SHARE)
    wet = np.zeros(patients, bool)
    if findings:
        nodules, wet = (rng.permutation(patients) < FINDING_SHARE * patients for _ in FINDINGS)
        kinds = ["nodule" if present else "none" for present in nodules]
    jobs = [(first + i, visit, kinds[i], bool(wet[i])) for i in range(patients) for visit in range(visits[i])]
    with drafting(root) as draft:
        marks = dict(workers.run(partial(_write_one, draft / "scans", radius), jobs, "Making phantoms"))
        with (
            (draft / "labels.csv").open("w", newline="") as labels,
            (draft / "lesions.csv").open("w", newline="") as slices,
        ):
            csv.writer(labels).writerow(["scan", "patient", *(FINDINGS if findings else ["label", "lesion"])])
            csv.writer(slices).writerow(["path", "kind", "lesion_slices"])
            for job in jobs:
                name, kind = _name(*job[:2]), job[2]
                label = "normal" if kind == "none" else "disease"
                csv.writer(labels).writerow(
                    [name, name[:-1], *([int(kind == "nodule"), int(job[3])] if findings else [label, kind])]
                )
                csv.writer(slices).writerow([f"scans/{name}", kind, marks[job]])


def dicom_slices(scan: Scan, patient: str, study: str, scanner: str = SCANNERS[0]) -> list[Dataset]:
    """A CT image for each slice. `study` seeds the UIDs."""
    assert scan.spacing
    step, row_mm, column_mm = scan.spacing
    root = uid.generate_uid(entropy_srcs=[patient, study])[:50]
    images = []
    for index, plane in enumerate(scan.voxels):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.SOPClassUID, image.SOPInstanceUID = uid.CTImageStorage, f"{root}.2.{index + 1}"
        image.StudyInstanceUID, image.SeriesInstanceUID, image.SeriesNumber = root, f"{root}.1", 1
        image.Modality, image.ImageType, image.InstanceNumber = "CT", ["ORIGINAL", "PRIMARY", "AXIAL"], index + 1
        image.PatientID, image.PatientName, image.ManufacturerModelName = patient, "Phantom", scanner
        image.ImagePositionPatient = [0, 0, round(-index * step, 3)]
        image.ImageOrientationPatient, image.PixelSpacing = [1, 0, 0, 0, 1, 0], [row_mm, column_mm]
        image.SliceThickness, image.RescaleSlope, image.RescaleIntercept = step, 1, -1024
        image.Rows, image.Columns = plane.shape
        image.SamplesPerPixel, image.PhotometricInterpretation, image.PixelRepresentation = 1, "MONOCHROME2", 0
        image.BitsAllocated, image.BitsStored, image.HighBit = 16, 16, 15
        image.PixelData = (plane + 1024).astype("<u2").tobytes()
        images.append(image)
    return images


def write_dicom(images: list[Dataset], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images, 1):
        image.save_as(folder / f"{number:04}.dcm", enforce_file_format=True)


def _name(patient: int, visit: int) -> str:
    return f"phantom-{patient:04}{'ab'[visit]}"


def _write_one(folder: Path, radius: float | None, job: tuple[int, int, Lesion, bool]) -> str:
    patient, visit, lesion, effusion = job
    phantom, name = make_phantom(patient, lesion, visit, radius=radius, effusion=effusion), _name(patient, visit)
    write_dicom(dicom_slices(phantom.scan, name[:-1], name, SCANNERS[(patient + visit) % 2]), folder / name)
    marked = phantom.lesion_slices
    return f"{marked[0]}-{marked[-1]}" if marked else ""


if __name__ == "__main__":  # `make demo` screens an inbox of patients that its model has never seen
    if not (inbox := Path(sys.argv[1])).exists():
        write_demo(inbox, patients=12, workers=Workers(0), first=1_000_000)
