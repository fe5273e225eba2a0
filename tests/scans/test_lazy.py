"""A slice is decoded when it is first used, and that changes no result."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.formats import FORMATS, save
from erf_lightning import ScanError, Screener, read_scan
from erf_lightning.anatomy.chest import judge_chest
from erf_lightning.anatomy.profile import lung_profile
from erf_lightning.cohorts.demo import dicom_slices
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.reader import open_scan
from erf_lightning.scans.dicom import header, read
from erf_lightning.scans.dicom.layouts import Layouts
from erf_lightning.scans.files import File, Folder
from tests.forms import FORMS, from_phantom, write_forms

THIN = make_phantom(5, "nodule", size=64, slices=320, radius=12).scan  # 1 mm apart, so every fourth is examined
UNSEEN = 161


@pytest.fixture(scope="module")
def screener():
    return Screener.load()


def outcome(screener, read):
    try:
        result = screener.predict(read())
    except ScanError as error:
        return str(error)
    return result, None if result.evidence is None else result.evidence.tobytes()


@pytest.fixture(scope="module")
def thin_forms(tmp_path_factory):
    write_forms(
        from_phantom(make_phantom(3, "nodule", size=64, slices=168).scan), folder := tmp_path_factory.mktemp("thin")
    )
    return folder


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_result_of_a_full_read(screener, thin_forms, name):
    path = thin_forms / name / FORMS[name][1]
    assert outcome(screener, lambda: path) == outcome(screener, lambda: read_scan(path))


def test_a_stack_that_runs_from_the_feet_is_turned_before_it_is_decoded(screener):
    save(THIN, Path("a"), "PNG")
    save(replace(THIN, voxels=THIN.voxels[::-1]), Path("b"), "PNG")
    np.testing.assert_array_equal(read_scan("b").voxels, read_scan("a").voxels)
    np.testing.assert_array_equal(screener.predict("b").evidence, screener.predict("a").evidence)


def test_the_cost_follows_the_chests_length(screener, monkeypatch):
    decoded, decode = [], read.decode
    monkeypatch.setattr(read, "decode", lambda frame, data: decoded.append(frame) or decode(frame, data))
    screener.predict(save(THIN, Path("scan"), "JPEG 2000"))
    assert len(THIN) / 4 <= len(decoded) == len(set(decoded)) < len(THIN) / 3


@pytest.mark.parametrize("kind", [kind for kind in FORMATS if "zip" not in kind])
@pytest.mark.parametrize("lost", [1, 9, 700])
def test_a_cut_file_is_refused_though_no_slice_of_it_is_looked_at(screener, kind, lost):
    path = save(replace(THIN, voxels=THIN.voxels[140:180]), Path("scan"), kind)
    file = sorted(path.iterdir())[UNSEEN - 140] if path.is_dir() else path
    file.write_bytes(file.read_bytes()[:-lost])
    expected = outcome(screener, lambda: read_scan(path))
    assert outcome(screener, lambda: path) == expected
    assert (kind == "PNG" and lost < 700) or "damaged or cut short" in expected  # those bytes hold no pixels


@pytest.mark.parametrize("kind", FORMATS)
def test_one_blank_slice_is_found_between_those_examined(screener, kind):
    voxels = THIN.voxels.copy()
    voxels[UNSEEN] = -1000
    assert (
        "is blank where there should be lung"
        in screener.predict(save(replace(THIN, voxels=voxels), Path("s"), kind)).reason
    )


@given(st.integers(90, 150), st.integers(40, 70))
def test_a_splice_is_found_as_if_every_slice_had_been_looked_at(first, count):
    scan = replace(THIN, voxels=np.delete(THIN.voxels, np.s_[first : first + count], axis=0))
    profile = lung_profile(scan)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("erf_lightning.anatomy.gaps.examined_slices", lambda scan: np.arange(len(scan)))
        expected = judge_chest(scan, profile)
    assert judge_chest(scan, profile) == expected


def test_files_that_change_after_they_were_opened_give_no_result():
    path = save(THIN, Path("scan"), "DICOM")
    with pytest.raises(ScanError, match="changed or went away"), open_scan(path):
        sorted(path.iterdir())[UNSEEN].unlink()


@given(
    st.lists(st.tuples(st.integers(1, 120), st.sampled_from(["a", "ab", "xy", "abc", ""]), st.booleans()), max_size=12)
)
def test_a_header_that_is_laid_out_like_another_gives_its_own_values(headers):
    layouts, file = Layouts(), File(Folder(""), "")
    for number, text, implicit in headers:
        (image,) = dicom_slices(replace(THIN, voxels=THIN.voxels[:1]), text, "study")
        image.InstanceNumber, image.ImagePositionPatient, image.SeriesDescription = number, [0, 0, -number], text[::-1]
        image.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2" + ("" if implicit else ".1")
        image.save_as(stream := BytesIO(), enforce_file_format=True)
        (quick,), (parsed,) = (header.read_frames(file, stream, known) for known in (layouts, Layouts()))
        assert (quick.tags, quick.syntax, quick.offset) == (parsed.tags, parsed.syntax, parsed.offset)
        assert (quick.tags["InstanceNumber"], quick.tags.get("PatientID", "")) == (number, text)
