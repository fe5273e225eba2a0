"""The table of the cohort, and the groups of `--by`."""

from pathlib import Path
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erf_lightning import read_scan
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.reports.characteristics import characteristics, groups_of, in_order
from erf_lightning.scans.scan import Acquisition
from tests.support import save_dicom


def table(labels, patients, by=(), headers=None, **columns):
    records = [Stub(acquisition=own, spacing=None) for own in headers or [Acquisition()] * len(labels)]
    cases = [Stub(columns={name: values[row] for name, values in columns.items()}) for row in range(len(labels))]
    entries = [Stub(record=record, case=case) for record, case in zip(records, cases, strict=True)]
    cohort = Stub(entries=entries, labels=np.array(labels), patients=np.array(patients), classes=["well", "sick"])
    rows, unrecorded = characteristics(cohort, list(by))
    return {row.title: row.cells for row in rows}, unrecorded


def test_age_and_sex_count_patients_and_come_from_the_table_or_else_from_dicom():
    headers = [Acquisition(age=70, sex="F")] * 7
    ages, sexes = ["40", "40", "50,0", "060Y", "", "", "n/a"], ["M", "M", "male", "m", "", "", ""]
    rows, unrecorded = table([0, 0, 0, 0, 1, 1, 1], [0, 0, 1, 2, 3, 4, 5], headers=headers, Age=ages, Gender=sexes)
    assert (rows["Scans"], rows["Patients"]) == (["7", "4", "3"], ["6", "3", "3"])
    assert rows["Age, years (mean ± SD)"] == ["60.0 ± 12.6", "50.0 ± 10.0", "70.0 ± 0.0"]
    assert rows["male"] == ["3 (50%)", "3 (100%)", "0 (0%)"]
    assert unrecorded == ["scanner", "kernel", "slice spacing"]


def test_a_class_of_one_patient_shows_none_of_their_values():
    ages, wards = ["50"] * 3 + ["93"] * 2, [*"aaa", "ICU", "ICU"]
    rows, _ = table([0, 0, 0, 1, 1], [0, 1, 2, 3, 3], ["ward"], age=ages, ward=wards)
    assert [cells[2] for title, cells in rows.items() if cells[2]] == ["2", "1", "too few", "too few"]
    assert "ICU" not in rows


@given(st.lists(st.tuples(st.sampled_from(["", "a", "b", *map(str, range(20, 90, 7))]), st.integers(0, 9)), min_size=1))
def test_no_group_is_named_for_fewer_than_three_patients(pairs):
    patients = np.array([patient for _, patient in pairs])
    groups = groups_of([value for value, _ in pairs], patients)
    assert all(len(set(patients[groups == name])) >= 3 for name in set(groups) - {"all others", "not recorded"})
    if 0 < len(set(patients[groups == "all others"])) < 3:  # then nothing is known of their value
        assert set(groups) <= {"all others", "not recorded"}


def test_a_measurement_is_grouped_in_thirds():
    groups = groups_of([f"{weight} kg" for weight in range(89, 29, -1)], np.arange(60))
    assert in_order(groups) == ["under 50", "50 to under 69", "69 or more"]


@pytest.mark.parametrize(
    ("tags", "age"),
    [
        ({"PatientAge": "057Y"}, 57),
        ({"PatientAge": "000Y"}, None),
        ({"PatientBirthDate": "19600302", "StudyDate": "20200301"}, 59),
        ({"PatientBirthDate": "19000101", "StudyDate": "20100301"}, None),
    ],
)
def test_dicom_gives_the_age(tags, age):
    save_dicom(make_phantom(0, size=32, slices=3).scan, Path("in"), **tags)
    assert read_scan("in").acquisition.age == age
