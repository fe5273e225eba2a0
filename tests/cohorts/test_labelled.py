import shutil
from pathlib import Path

import numpy as np
import pytest

from erf_lightning import ErfError
from erf_lightning.cohorts.ccii import ccii
from erf_lightning.cohorts.classes import order_classes
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.cohorts.labelled import class_folders, join_table
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.cohorts.table import Columns, read_table
from erf_lightning.reader import read_source
from erf_lightning.scans.find import find_scans
from tests.support import save_dicom, save_images, save_nifti

SCAN = make_phantom(0, size=32, slices=4).scan


def join(text):
    Path("labels.csv").write_text(text)
    return join_table(find_scans(["in"]), read_table(Path("labels.csv"), Columns()), [Path("in")])


def test_rows_match_by_folder_file_and_dicom_patient():
    save_dicom(SCAN, "in/A/ct/series", "mrn-1", "1")
    save_dicom(SCAN, "in/B", "mrn-1", "2")
    save_nifti(SCAN, "in/c.nii.gz")
    write_dicom(dicom_slices(SCAN, "mrn-2", "3") + dicom_slices(SCAN, "mrn-3", "4"), Path("in/flat"))
    cohort = join("scan,label\na,Sick\nB,SICK\nc,Sick\nMRN-2,well\nmrn-3,Sick\n")
    expected = [("mrn-1", "Sick"), ("mrn-1", "Sick"), ("c", "Sick"), ("mrn-2", "well"), ("mrn-3", "Sick")]
    assert [(case.patient, case.label) for case in cohort.cases] == expected
    assert not cohort.excluded


def test_a_blank_or_differently_typed_patient_is_still_the_same_patient():
    for name in "abc":
        save_dicom(SCAN, f"in/{name}", "mrn", name)
    assert [case.patient for case in join("scan,label,patient\na,x,P1\nb,x,\nc,x,p1\n").cases] == ["P1"] * 3


def test_what_does_not_join_is_listed_in_both_directions():
    for name in ("007", "8", "9", "10", "x/11", "y/11"):
        save_nifti(SCAN, f"in/{name}.nii")
    cohort = join("scan,label\n7,a\n8,a\n8,b\n9,a\n9,A\n10,\n11,a\n")
    reasons = {item.name: item.reason for item in cohort.excluded}
    assert [case.source.name for case in cohort.cases] == ["in/9.nii"]
    assert "no row" in reasons["in/007.nii"]
    assert "leading zeros" in reasons["row 2 (7)"]
    assert "rows 3, 4 (8): the rows conflict" in reasons["in/8.nii"]
    assert "repeated" in reasons["rows 5, 6 (9)"]
    assert "no label" in reasons["in/10.nii"]
    assert "several" in reasons["in/x/11.nii"]


def test_class_folders_need_no_table():
    for path in ("covid/p1/a", "covid/p1/b", "normal/p2/a", "normal/p3/a"):
        save_images(SCAN.voxels, f"in/{path}")
    cases = class_folders(find_scans(["in"]), Path("in")).cases
    assert [(c.label, c.patient) for c in cases] == [("covid", "covid/p1")] * 2 + [
        ("normal", "normal/p2"),
        ("normal", "normal/p3"),
    ]
    with pytest.raises(ErfError, match="--labels"):
        class_folders(find_scans(["in/normal"]), Path("in/normal"))


def test_ccii_reads_the_same_from_zips_as_from_folders():
    save_images(SCAN.voxels, "loose/NCP/12/1100", "{:04}.BMP")
    shutil.make_archive("zips/COVID19-1", "zip", "loose")
    (loose,), (zipped,), (both,) = (ccii(find_scans([root]), Path(root)).cases for root in ("loose", "zips", "."))
    assert (zipped.label, zipped.patient) == (loose.label, loose.patient) == (both.label, both.patient) == ("NCP", "12")
    assert read_source(zipped.source).digest() == read_source(loose.source).digest()


def test_the_healthy_class_comes_first_or_must_be_named():
    assert order_classes(["b", "Normal", "a"]) == ["Normal", "a", "b"]
    assert order_classes(["covid", "other"], ["OTHER"]) == ["other", "covid"]
    for labels in (["covid", "other"], ["normal", "control", "x"]):
        with pytest.raises(ErfError, match="--negative"):
            order_classes(labels)


@pytest.mark.parametrize("lesion", ["nodule", "ground-glass"])
def test_a_phantoms_lesion_is_all_that_sets_it_apart(lesion):
    healthy, sick = make_phantom(7), make_phantom(7, lesion)
    changed = np.flatnonzero((healthy.scan.voxels != sick.scan.voxels).any(axis=(1, 2)))
    assert healthy.scan.spacing == sick.scan.spacing
    assert set(sick.lesion_slices) <= set(changed) <= set(range(sick.lesion_slices[0] - 2, sick.lesion_slices[-1] + 3))


def test_dicom_ids_that_differ_only_in_case_are_one_patient():
    save_dicom(SCAN, "in/a", "MRN-1", "a")
    save_dicom(SCAN, "in/b", "mrn-1", "b")
    assert [case.patient for case in join("scan,label\na,x\nb,x\n").cases] == ["mrn-1"] * 2
