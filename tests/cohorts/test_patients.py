"""One person's scans get one patient, however the table and the files name them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.styles import Font
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from erf_lightning import ErfError
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.cohorts.table import Columns, read_table
from tests.cohorts.test_labelled import SCAN, join
from tests.support import run, save_dicom, save_nifti


def table(header, cell, count=24):
    """Three scans for each patient, who has one label."""
    for number in range(count):
        save_nifti(replace(SCAN, voxels=SCAN.voxels + number), f"in/s{number}.nii")
    return f"scan,{header},label\n" + "".join(f"s{n},{cell(n // 3)},{'ab'[n // 3 % 2]}\n" for n in range(count))


def patients(cohort):
    return len({case.patient for case in cohort.cases})


@pytest.mark.parametrize("header", ["MRN", "Medical Record Number", "Pat. No.", "NHS number", "Patienten-ID", "PID"])
def test_hospitals_headers_name_the_patient(header):
    assert patients(join(table(header, str))) == 8


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("Kennung", "K{:03}".format),
        ("Patient ref", str),
        ("Site Patient ID", str),
        ("Visit MRN", str),
        ("Name", lambda n: "abcdefgh"[n]),
        ("x", lambda n: 7 * n),
    ],
)
def test_an_unused_column_that_looks_like_a_patient_id_stops_the_run(header, cell):
    with pytest.raises(ErfError, match=f"column {header} looks like a patient id.*--patient_column '{header}'"):
        join(table(header, cell))
    for column, count in ((header, 8), ("scan", 24)):
        words = "check", "in", "--labels", "labels.csv", "--patient_column", column, "--json", "--workers", 0
        assert len({row["patient"] for row in run(erf, *words).objects}) == count


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("PatientAge", lambda n: 40 + n),
        ("site", "S{}".format),
        ("examined", lambda n: f"2021-03-1{n}"),
        ("No. of nodules", str),
        ("CRP", lambda n: n + 0.5),
        ("CTSS", lambda n: n % 2 * n),
        ("Patient outcome", lambda n: "abcd"[n % 4]),
        ("smoker", lambda n: "yn"[n % 2]),
        ("Hospital name", lambda n: "AB"[n // 4]),
    ],
)
def test_columns_that_describe_patients_do_not(header, cell):
    cohort = join(table(header, cell))
    assert (patients(cohort), all(case.assumed for case in cohort.cases)) == (24, True)


@pytest.mark.parametrize(
    ("ids", "count"),
    [
        ("A A B C", 3),
        ("A A A B C D", 4),
        ("ANONYMOUS ANONYMOUS B C", 4),
        ("0000 0000 0000 B C D", 6),
        ("0 0 0 1 1 1 2 2 2 11 11 11", 4),
        ("Site7 Site7 Site7 Site7", 4),
    ],
)
def test_table_ids_that_share_a_dicom_id_are_one_patient_unless_it_is_a_placeholder(ids, count):
    for number, own in enumerate(ids.split()):
        save_dicom(SCAN, f"in/s{number}", own, str(number))
    numbers = range(len(ids.split()))
    assert patients(join("scan,patient,label\n" + "".join(f"s{n},p{n},x\n" for n in numbers))) == count
    assert patients(join("scan,label\n" + "".join(f"s{n},x\n" for n in numbers))) == count


def test_an_id_that_the_table_gives_to_many_people_and_no_other_to_two_is_a_placeholder():
    for number in range(20):
        save_dicom(SCAN, f"in/s{number}", "ANON0001" if number < 8 else f"m{number}", str(number))
    assert patients(join("scan,patient,label\n" + "".join(f"s{n},p{n},x\n" for n in range(20)))) == 20


def test_patient_ids_that_a_spreadsheet_has_spoilt():
    for name in "abcd":
        save_nifti(SCAN, f"in/{name}.nii")
    cases = join("scan,MRN,label\na,0031005,x\nb,31005,x\nc,unknown,x\nd,Unknown,x\n").cases
    assert [case.patient for case in cases] == ["0031005", "0031005", "c", "d"]
    with pytest.raises(ErfError, match=r"row 2: a spreadsheet has cut the id 9.43E\+09 short"):
        join("scan,MRN,label\na,9.43E+09,x\n")


@given(st.lists(st.lists(st.integers(0, 12), max_size=2), min_size=1, max_size=12))
def test_linking_gives_the_components_of_the_graph(marks):
    from erf_lightning.grouping import linked

    graph = [[int(bool(set(first) & set(second))) for second in marks] for first in marks]
    assert linked(marks) == connected_components(np.array(graph))[1].tolist()


def test_check_gives_two_reconstructions_one_patient_and_says_what_it_assumed():
    for number in range(3):
        scan = make_phantom(number, size=96, slices=20).scan
        save_nifti(scan, f"in/{number}a.nii")
        save_nifti(replace(scan, voxels=ndimage.gaussian_filter(scan.voxels, (0, 0.6, 0.6))), f"in/{number}b.nii")
    Path("labels.csv").write_text("scan,label\n" + "".join(f"{n}{k},x\n" for n in range(3) for k in "ab"))
    ran = run(erf, "check", "in", "--labels", "labels.csv", "--json", "--workers", 0)
    assert [row["patient"] for row in ran.objects] == ["0a", "0a", "1a", "1a", "2a", "2a"]
    assert all(text in ran.err for text in ("Near copies: in/0a.nii, in/0b.nii", "assumes one scan each"))


def test_numbers_that_pandas_wrote_as_floats_are_the_same_numbers():
    for name in (1000, 1001, 1002):
        save_nifti(SCAN, f"in/{name}.nii")
    cases = join("scan,patient,label\n1000.0,7,1\n1001.0,7.0,1.0\n1002,8,1\n").cases
    assert [(case.patient, case.label) for case in cases] == [("7", "1"), ("7", "1"), ("8", "1")]


@pytest.mark.parametrize(
    ("header", "ids"), [("AccessionNumber", ["A0", "A1"]), ("SeriesInstanceUID", ["1.20", "1.21"])]
)
def test_rows_can_name_scans_by_their_dicom_ids(header, ids):
    for number in range(2):
        save_dicom(SCAN, f"in/{number}x/DICOM", f"p{number}", **{header: ids[number]})
    assert [case.label for case in join(f"{header},label\n{ids[1]},b\n{ids[0]},a\n").cases] == ["a", "b"]


def test_a_table_with_accessions_still_matches_files_named_after_patients():
    save_nifti(SCAN, "in/p1.nii")
    assert [case.patient for case in join("patient,accession,label\np1,A7,x\n").cases] == ["p1"]


@pytest.mark.parametrize("image", ["lung_001_0000", "lung_001"])
def test_a_mask_under_the_same_name_does_not_take_a_scans_row(image):
    save_nifti(SCAN, f"in/imagesTr/{image}.nii")
    save_nifti(SCAN, "in/labelsTr/lung_001.nii")
    assert [case.source.name for case in join("case,label\nlung_001,x\n").cases] == [f"in/imagesTr/{image}.nii"]


def test_a_workbook_with_a_merged_patient_and_formatting_far_below():
    book = Workbook()
    for row in [["scan", "patient", "label"], ["a", "p1", "x"], ["b", None, "x"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.active["Z20000"].font = Font(bold=True)
    book.save("labels.xlsx")
    rows = read_table(Path("labels.xlsx"), Columns())
    assert [(row.scan, row.patient) for row in rows] == [("a", "p1"), ("b", "p1")]
