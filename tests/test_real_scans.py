"""These need ERF_REAL_DATA."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy import ndimage

from benchmarks.lesions import hottest_points
from erf_lightning import Scan, ScanError, Screener, read_scan
from erf_lightning.anatomy.direction import runs_base_first
from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.cohorts.ccii import ccii
from erf_lightning.evaluation.audit import probe
from erf_lightning.evaluation.resampling import assign_folds
from erf_lightning.scans.files import Folder
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey
from erf_lightning.scans.source import Source
from tests.anatomy.test_chest import filled, status
from tests.support import ROOT, rows_of, run
from tests.test_docs import blocks


def test_dicom_series_equals_simpleitk(real):
    folder = str(real / "scans/covid-1")
    image = sitk.DICOMOrient(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder)), "LPI")
    np.testing.assert_array_equal(read_scan(folder).voxels, sitk.GetArrayFromImage(image).clip(-1024))


def test_every_transfer_syntax_decodes(real):
    original = pydicom.dcmread(real / "transfer-syntaxes/original.dcm")
    expected = (original.pixel_array.astype(int) - 1024).clip(-1024)
    for file in (real / "transfer-syntaxes").iterdir():
        if file.stem.endswith((".4.53", ".4.55")):
            with pytest.raises(ScanError, match="retired"):
                read_scan(file)
        else:
            lossy = file.stem.endswith((".4.50", ".4.51", ".4.81", ".4.91"))
            assert np.abs(read_scan(file).voxels[0] - expected).mean() <= (20 if lossy else 0), file.name


def test_every_real_scan_is_a_chest(real):
    rows = run(erf, "check", real / "scans", "--json", "--workers", 0).objects
    assert [row["status"] for row in rows] == ["ok"] * len(list((real / "scans").iterdir()))


def test_parts_of_a_real_chest_are_not_ok_and_sick_ones_are(real):
    scan = read_scan(real / "scans/covid-1")
    scan = Scan(scan.voxels[:, ::2, ::2], (2, 1.496, 1.496))
    assert status(scan, scan.voxels[:20]) != "ok"
    assert status(scan, scan.voxels[:74]) == "incomplete"
    assert status(scan, scan.voxels[:, :, 70:100]) == "unsuitable"
    for hu, where in [(-150, np.s_[:]), (20, np.s_[:, :, :128]), (10, np.s_[:, 120:])]:
        assert status(scan, filled(scan.voxels, hu, where)) == "ok"
    belly = read_scan(real / "scans/nodule-1.nii.gz")
    assert status(belly, belly.voxels[95:]) == "unsuitable"


def test_anatomy_tells_which_way_real_stacks_run(real):
    for path in (real / "scans").iterdir():
        voxels = read_scan(path).voxels
        assert (runs_base_first(Scan(voxels)), runs_base_first(Scan(voxels[::-1]))) == (False, True), path.name


def test_ccii_index_gives_the_papers_counts_and_its_slice_count_shortcut(real):
    sources = [
        Source(
            "",
            "images",
            ((Folder(r["zip_file"], f"{r['label']}/{r['patient_id']}/{r['scan_id']}/"), ""),),
            "",
            int(r["n_slice"]),
        )
        for r in rows_of(real / "ccii/unzip_filenames.csv")
    ]
    cases = ccii(sources, real).without_short(65).cases
    names = np.array([case.label for case in cases])
    assert [(names == name).sum() for name in ("NCP", "CP", "Normal")] == [784, 741, 855]
    task = [case for case in cases if case.label != "CP"]
    labels, patients = (
        np.array([c.label == "NCP" for c in task], int),
        np.unique([c.patient for c in task], return_inverse=True)[1],
    )
    assert len(set(zip(patients, assign_folds(labels, patients, 5, 0), strict=True))) == len(set(patients))
    assert probe([[case.source.slices] for case in task], labels, patients)["shortcut"]


def test_lung_pet_ct_dx_builds_one_series_from_its_study(real):
    words = [
        "build",
        "--dataset",
        "lung-pet-ct-dx",
        "--source",
        real / "lung-pet-ct-dx",
        "--recipe",
        "fast",
        "--workers",
        0,
    ]
    assert "--min_slices" in run(erf_cache, *words).err
    assert "adenocarcinoma 1 scans of 1 patients" in run(erf_cache, *words, "--min_slices", 20).out


def test_a_belly_with_the_lung_bases_is_no_chest(real):
    assert run(erf, "check", real / "unsuitable", "--json", "--workers", 0).objects[0]["status"] == "unsuitable"


def test_a_real_chest_with_a_stretch_left_out_or_one_side_is_incomplete(real):
    scan = read_scan(real / "scans/normal-1.nii.gz")
    for voxels in (np.delete(scan.voxels, np.s_[50:70], 0), scan.voxels[..., :128], scan.voxels[70:71]):
        assert status(scan, voxels) == "incomplete"


def test_single_slices_of_different_people_are_scored_and_stay_apart(real):
    words = "check", real / "mosmed/scans", "--labels", real / "mosmed/labels.csv", "--json", "--workers", 0
    rows = run(erf, *words).objects
    assert len({row["patient"] for row in rows}) == len(rows) == 731
    assert sum(row["status"] == "incomplete" for row in rows) == 729  # two are windowed so that no lung shows


def test_two_real_reconstructions_are_near_copies(real):
    folders = sorted((real / "lung-pet-ct-dx").glob("*/*/*/*/*"))
    assert "Near copies" in run(erf, "check", *folders, "--workers", 0).out


def test_a_stack_with_all_but_the_lungs_blacked_out_is_a_whole_chest(real):
    voxels = read_scan(real / "scans/normal-1.nii.gz").voxels
    pockets = ndimage.label(filled(voxels, 0) != voxels)[0]
    lungs = ndimage.binary_closing(pockets == np.bincount(pockets.ravel())[1:].argmax() + 1, np.ones((1, 5, 5)))
    grey = np.stack([to_grey(plane, LUNG_WINDOW) for plane in voxels]) * lungs
    assert status(Scan(grey), grey) == "ok"


def test_with_no_labels_the_healthy_chest_ranks_last_and_the_maps_point_at_marked_lesions(real):
    screener, near = Screener.load(), []
    results = {path.name: screener.predict(path) for path in (real / "scans").iterdir()}
    assert not any(result.airless for result in results.values())
    assert min(results, key=lambda name: results[name].opacity) == "normal-1.nii.gz"
    for file in (real / "masks").iterdir():
        result = results[file.stem]
        near += hottest_points(result.evidence, np.load(file)["lesion"][result.key_slices])
    assert np.mean(near) >= 0.88


@pytest.mark.parametrize("name", ["covid-4", "covid-5", "pneumonia-1.nii.gz"])
def test_a_stamp_and_another_grey_outside_a_real_chest_move_no_score(real, ckpt, name):
    scan = read_scan(real / "scans" / name)
    solid = (scan.voxels > (-500 if scan.hounsfield else 130)).any(axis=0)
    room = ~ndimage.binary_dilation(ndimage.binary_fill_holes(solid), iterations=4)
    voxels = scan.voxels.copy()
    voxels[:, room] = -900 if scan.hounsfield else 0
    voxels[:, 2:14, 4:48] = 2000 if scan.hounsfield else 255
    assert room.mean() > 0.1
    for screener in (Screener.load(), Screener.load(ckpt)):
        before, after = (screener.predict(each) for each in (scan, replace(scan, voxels=voxels)))
        assert (after.key_slices, after.suspicion) == (before.key_slices, pytest.approx(before.suspicion, abs=0.01))


def test_the_belly_behind_bowel_gas_is_not_taken_for_fluid(real):
    (row,) = run(erf, "pick", real / "scans/covid-2", "--json").objects
    assert max(row["picks"]) < 42  # where its lungs end


def test_clearing_the_hottest_places_lowers_the_score_more_than_clearing_others(real):
    screener, scan = Screener.load(), read_scan(real / "scans/pneumonia-1.nii.gz")
    scan = replace(scan, voxels=scan.voxels[screener.predict(scan).key_slices])
    result, lungs = (
        screener.predict(scan),
        ndimage.binary_closing(filled(scan.voxels, 0) != scan.voxels, np.ones((1, 9, 9))),
    )
    hottest = lungs & (result.evidence > np.quantile(result.evidence[lungs], 0.85))
    coldest = lungs & (result.evidence < np.quantile(result.evidence[lungs], 0.15))
    hot, cold = (
        screener.predict(replace(scan, voxels=np.where(m, -880, scan.voxels))).opacity for m in (hottest, coldest)
    )
    assert hot < 0.7 * min(cold, result.opacity)


def test_the_manuals_logistic_regression_on_embedded_scans(real):
    words = real / "mosmed/scans", "--labels", real / "mosmed/labels.csv", "--out", "features.npz", "--workers", 0
    assert run(erf, "embed", *words).status == 3  # two show no lung
    exec(blocks(ROOT / "docs/features.md", "python")[0], found := {})
    assert found["scores"].mean() >= 0.77
