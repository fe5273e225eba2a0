import numpy as np
import pytest

from erf_lightning import ScanError, read_scan
from erf_lightning.reader import read_source
from erf_lightning.scans.find import find_scans
from tests.forms import FORMS


def owed(*expectations):
    return [name for name, (expect, _, _) in FORMS.items() if expect in expectations]


def test_there_are_62_forms():
    assert len(FORMS) == 62


@pytest.mark.parametrize("name", owed("same", "same+warning"))
def test_form_gives_the_same_voxels(forms, chest, name):
    scan = read_scan(forms / name / FORMS[name][1])
    np.testing.assert_array_equal(scan.voxels, chest.voxels)
    assert scan.spacing == chest.spacing
    assert bool(scan.notes) == (FORMS[name][0] == "same+warning")


@pytest.mark.parametrize("name", owed("two"))
def test_two_scans_are_found_and_never_stacked(forms, chest, name):
    with pytest.raises(ScanError, match="holds 2 scans"):
        read_scan(forms / name)
    first, second = map(read_source, find_scans([forms / name]))
    np.testing.assert_array_equal(first.voxels, chest.voxels)
    assert second.voxels.shape == chest.voxels.shape
    assert second.digest() != first.digest()


CAUSES = {
    "third_missing": "12 slices are missing",
    "truncated": "IM0019.dcm is damaged",
    "truncated_last": "IM0036.dcm is damaged",
    "empty": "empty",
    "mr": "modality is MR",
    "nifti_no_orientation": "no orientation",
}


@pytest.mark.parametrize("name", owed("refuse"))
def test_refusal_names_its_cause(forms, name):
    with pytest.raises(ScanError, match=CAUSES.get(name, "not Hounsfield units")):
        read_scan(forms / name / FORMS[name][1])


@pytest.mark.parametrize(("name", "noted"), [("gantry_tilt", "tilted by 15"), ("one_missing", "missing")])
def test_repaired_form_is_close_and_says_so(forms, chest, name, noted):
    scan = read_scan(forms / name)
    assert ((scan.voxels > -400) != (chest.voxels > -400)).mean() < 0.01
    assert scan.voxels.min() >= -1024
    assert noted in " ".join(scan.notes)


def test_padding_becomes_air_without_a_note_and_nothing_else_changes(forms, chest):
    scan = read_scan(forms / "pixel_padding")
    changed = scan.voxels != chest.voxels
    assert (set(scan.voxels[changed]), scan.notes) == ({-1024}, [])
    assert changed[:, 0, 0].any()
    assert not changed[:, 20:-20, 20:-20].any()


def test_oblong_pixels_keep_their_true_size(forms, chest):
    scan = read_scan(forms / "oblong_pixels")
    np.testing.assert_array_equal(scan.voxels, chest.voxels[:, ::2])
    assert scan.spacing[1] == pytest.approx(2 * scan.spacing[2], abs=0.002)


@pytest.mark.parametrize("name", ["png", "png_rgb", "png_16"])
def test_image_stack_keeps_its_values(forms, chest, name):
    grey = (((chest.voxels + 1350) / 1500).clip(0, 1) * 255).round()
    np.testing.assert_array_equal(read_scan(forms / name).voxels, chest.voxels if name == "png_16" else grey)
