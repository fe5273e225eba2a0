import errno
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

from erf_lightning import ErfError
from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.disk import write_json
from erf_lightning.loading.load import load_data
from erf_lightning.options.data import DataOptions
from erf_lightning.sampling.networks import Networks
from erf_lightning.store import build as builder
from erf_lightning.store.store import group_name
from tests.support import SMALL_NETWORK, TINY, run, save_dicom


@pytest.fixture(autouse=True)
def _scans(_in_scratch_folder):
    for number in range(4):
        save_dicom(make_phantom(number, size=48, slices=16).scan, f"in/{'ab'[number % 2]}/{number}", str(number))


def load(**values):
    options = DataOptions(**{"source": "in", "workers": 0, "size": 32, "slices": 4} | values)
    return load_data(options, options.networks)


def load_with_every_slice():
    return load(sampler="css", encoder=SMALL_NETWORK)


def forbid(monkeypatch, target):
    monkeypatch.setattr(target, lambda *args, **kwargs: pytest.fail(f"{target} was called"))


@pytest.mark.parametrize("recipe", [{}, {"frozen": False}])
def test_changing_the_budget_repeats_no_embedding_and_reads_only_for_patches(monkeypatch, recipe):
    load(sampler="css", encoder=SMALL_NETWORK, **recipe)
    if recipe:
        forbid(monkeypatch, "erf_lightning.store.build.read_source")
    forbid(monkeypatch, "erf_lightning.scans.find.scans_in")
    roles, original = [], Networks.run
    monkeypatch.setattr(
        Networks, "run", lambda self, role, *arrays: roles.append(role) or original(self, role, *arrays)
    )
    assert len(load(sampler="css", encoder=SMALL_NETWORK, slices=6, **recipe).entries[0].inputs().indices) == 6
    assert roles == ([] if recipe else ["backbone"] * 4)


def test_what_stored_slices_gave_in_place_of_files_is_made_again_when_they_return(capsys):
    load_with_every_slice()
    Path("in").rename("away")
    stand_in = load(slices=5).entries[0].inputs().array
    assert "the files of 4 scans are gone" in capsys.readouterr().err
    Path("away").rename("in")
    again, fresh = (load(slices=5, cache=cache).entries[0].inputs().array for cache in ("cache", "other"))
    assert (np.array_equal(again, fresh), np.array_equal(again, stand_in)) == (True, False)


@pytest.mark.parametrize("fusion", ["evidence", "pool"])
def test_patches_of_stored_slices_calibrate_and_test_no_model(fusion):
    load_with_every_slice()
    shutil.rmtree("in")
    words = "--source", "in", *TINY, "--slices", 3, "--folds", 2, "--negative", "a", "--model.fusion", fusion
    assert ("8-bit slices" in run(erf, "fit", *words).out) == (fusion == "evidence")
    assert "stand in" in run(erf, "test", "--ckpt", "best.ckpt", "--workers", 0, "--out", "test").err
    assert ("stood in" in Path("test/report.html").read_text()) == (fusion == "evidence")


def test_features_beyond_what_memory_holds_are_read_from_the_store(monkeypatch):
    monkeypatch.setattr("erf_lightning.loading.cached.MOST_HELD_BYTES", 1)
    cohort = load()
    for row, entry in enumerate(cohort.entries):
        np.testing.assert_array_equal(cohort.inputs(row).array, entry.inputs().array)
    assert [cohort.inputs(row) is cohort.inputs(row) for row in range(4)] == [True, False, False, False]


def test_the_features_of_a_noisy_scan_take_under_500_kb():
    scan = make_phantom(0, "ground-glass", size=256).scan
    scan.voxels[:] += np.random.default_rng(0).integers(-80, 80, scan.shape, np.int16)
    save_dicom(scan, "in/a/big")
    (group,) = load(size=None, slices=None).entries[0].store.path.glob("patches-*")
    assert 1e5 < max(sum(file.stat().st_size for file in array.iterdir()) for array in group.glob("*/")) < 5e5


def test_a_changed_file_or_setting_is_never_served_stale():
    before = load().entries[0].inputs().array
    assert not np.array_equal(load(window=(40, 400)).entries[0].inputs().array, before)
    save_dicom(make_phantom(99, size=48, slices=16).scan, "in/a/0", "0")
    assert not np.array_equal(load().entries[0].inputs().array, before)


def test_a_bad_scan_is_named_and_stops_no_other():
    Path("in/b/1/0003.dcm").write_bytes(b"")
    ran = run(erf_cache, "build", "--source", "in", "--workers", 0, "--size", 32)
    assert ran.status == 0
    assert "in/b/1: 0003.dcm" in ran.err
    assert "3 scans are in" in ran.out


def test_the_store_serves_without_the_source_files_and_opens_in_zarr():
    entry = load().entries[0]
    shutil.rmtree("in")
    assert len(load().entries[0].inputs().array) == 4
    assert "Put the files back" in load(slices=5).excluded[0].reason
    assert [group.name.partition("-")[0] for group in entry.store.groups()].count("slices") == 0
    groups = zarr.open_group(entry.store.path, mode="r")
    assert groups[f"{group_name('sample', entry.recipe)}/{entry.record.key}"].shape == (4, 32, 32)


def test_prune_keeps_the_slices_of_scans_whose_files_are_gone():
    load_with_every_slice()
    load()
    shutil.rmtree("in")
    assert run(erf_cache, "prune").status == 0
    assert len(load(slices=5).entries[0].inputs().array) == 5


@pytest.mark.parametrize("stage", ["slices", "lungs", "sample", "patches"])
@pytest.mark.parametrize("harm", ["delete", "flip", "metadata"])
def test_a_harmed_array_is_repaired_and_never_read_wrong(stage, harm):
    loader = load_with_every_slice if stage == "slices" else load
    entry = loader().entries[0]
    expected = entry.read(stage).array
    (chunk,) = entry.store.path.glob(f"{stage}-*/{entry.record.key}/c.*")
    if harm == "delete":
        chunk.unlink()
    else:
        file = chunk if harm == "flip" else chunk.with_name("zarr.json")
        data = bytearray(file.read_bytes())
        data[-9 if harm == "flip" else 0] ^= 1
        file.write_bytes(data)
        with pytest.raises(ErfError, match="damaged"):
            entry.read(stage)
    np.testing.assert_array_equal(loader().entries[0].read(stage).array, expected)


def test_verify_finds_damage_and_prune_keeps_only_the_latest_build(monkeypatch):
    load(size=48)
    store = load().entries[0].store
    assert "size=48" in run(erf_cache, "info").out
    assert run(erf_cache, "prune").status == 0
    assert "size=48" not in run(erf_cache, "info").out
    with monkeypatch.context() as patch:
        forbid(patch, "erf_lightning.store.build.build_scan")
        assert len(load().entries) == 4
    next(store.path.glob("sample-*/*/c.*")).write_bytes(b"rubbish")
    assert "removed 1 damaged" in run(erf_cache, "verify").out


def test_a_full_disk_is_a_clear_error_that_loses_nothing(monkeypatch):
    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    words = "build", "--source", "in", "--workers", 0, "--size", 32
    with monkeypatch.context() as patch:
        patch.setattr(builder.Store, "write_record", full)
        ran = run(erf_cache, *words)
    assert ran.status == 1
    assert "Free some space" in ran.err
    assert "4 scans are in" in run(erf_cache, *words).out


def test_a_store_from_a_newer_version_is_refused():
    write_json(load().entries[0].store.path / "zarr.json", {"attributes": {"erf_store": 3}})
    with pytest.raises(ErfError, match="newer ERF"):
        load()
