"""Labels that count as another class, and folders that make one cohort."""

from pathlib import Path

import pytest

from erf_lightning.cohorts.classes import class_in_model, class_of_each, order_classes
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.errors import ErfError
from erf_lightning.loading.listing import list_cohorts
from erf_lightning.options.data import CohortOptions
from tests.support import save_dicom

LABELS = ["benign", "malignant", "Normal"]


def test_several_healthy_labels_make_one_class_under_the_first():
    assert order_classes(LABELS, ["normal", "BENIGN"]) == ["Normal", "malignant"]
    assert class_of_each(LABELS, ["normal", "benign"])["benign"] == "Normal"
    assert order_classes(["normal", "Normal", "a", "A"]) == ["Normal", "A"]
    assert order_classes(LABELS, usual=["other", "benign"]) == ["benign", "malignant"]  # as an earlier model had it
    assert order_classes(LABELS, ["normal"], ["benign"]) == ["Normal", "benign", "malignant"]
    for negative in (LABELS, ["normal", "bening"]):
        with pytest.raises(ErfError, match="--negative"):
            order_classes(LABELS, negative)


@pytest.mark.parametrize(
    ("labels", "negative", "expected"),
    [
        (["covid", "normal"], ["normal"], ["covid", "other"]),
        (["CT-0", "CT-1", "CT-2"], ["ct-0"], ["other", "covid", "covid"]),
        (["COVID", "benign"], [], ["covid", "other"]),
        (["covid", "normal"], [], None),
        (["covid", "flu", "normal"], ["normal"], None),  # flu may be either
        (["sick", "well"], ["wel"], None),
        (["control", "sick", "well"], ["well"], None),
        (["covid", "other"], ["covid"], None),
    ],
)
def test_another_sites_labels_are_matched_only_where_that_is_safe(labels, negative, expected):
    if expected:
        assert list(class_in_model(labels, negative, ["other", "covid"], ["benign"]).values()) == expected
    else:
        with pytest.raises(ErfError, match="--negative"):
            class_in_model(labels, negative, ["other", "covid"], ["benign"])


def listed(tables, folders=("north/scans", "south/scans")):
    for number, text in enumerate(tables):
        Path(f"{number}.csv").write_text("scan,patient,label\n" + text.replace(" ", "\n"))
    cohorts = list_cohorts(CohortOptions(source=list(folders), labels=[f"{n}.csv" for n in range(len(tables))]))
    return [case for cohort in cohorts for case in cohort.cases], [i for cohort in cohorts for i in cohort.excluded]


@pytest.fixture
def _two_sites(_in_scratch_folder):
    for name in ("north/scans/a", "north/scans/b", "south/scans/a", "south/scans/c"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(f"{name}.nii").write_bytes(name.encode())


@pytest.mark.usefixtures("_two_sites")
def test_one_tables_ids_hold_across_the_sites():
    cases, excluded = listed(["north/scans/a,1,x south/scans/a,2,y b,3,x c,1,x"])
    assert [(case.site, case.columns["site"], case.patient) for case in cases] == [
        (site, site, patient) for site, patient in (("north", "1"), ("north", "3"), ("south", "2"), ("south", "1"))
    ]
    assert not excluded
    assert ["fits several" in item.reason for item in listed(["a,1,x b,3,x c,1,x"])[1]] == [True, True]


@pytest.mark.usefixtures("_two_sites")
def test_two_tables_may_number_alike_but_dicom_joins_a_patient():
    scan = make_phantom(0, size=32, slices=3).scan
    for site in ("north", "south"):
        save_dicom(scan, f"{site}/scans/d", "MRN-77", site)
    cases, _ = listed(["a,1,x b,2,x d,3,x", "a,1,y c,2,y d,9,x"])
    assert [case.patient for case in cases] == ["north/1", "north/2", "north/3", "south/1", "south/2", "north/3"]
    assert len(listed(["a,1,x", "b,2,x"], ["north/scans", "north/scans/"])[0]) == 2
    with pytest.raises(ErfError, match="one each"):
        listed(["a,1,x"] * 3)
