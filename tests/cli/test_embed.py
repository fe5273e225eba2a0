import shutil
from pathlib import Path

import numpy as np
import pytest

from erf_lightning import ErfError, read_store
from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.cohorts.phantom import make_phantom
from tests.support import ROOT, SMALL_NETWORK, run, save_nifti
from tests.test_docs import blocks


@pytest.fixture(autouse=True)
def _scans():
    for number in range(6):
        lesion = ["none", "nodule"][number % 2]
        save_nifti(make_phantom(number, lesion, size=64, slices=20, radius=14).scan, f"scans/{number}.nii")
    Path("labels.csv").write_text("scan,label\n" + "".join(f"{n},{['normal', 'ill'][n % 2]}\n" for n in range(6)))


def embed(*words):
    ran = run(erf, "embed", *words, "--workers", 0)
    return ran.status, dict(np.load("features.npz"))


def test_each_scan_gets_a_vector_or_a_reason_and_needs_no_label():
    Path("scans/bad.nii").write_bytes(b"")
    status, arrays = embed("scans")
    assert (status, set(arrays)) == (3, {"scan", "features", "left_out", "reason"})
    assert arrays["scan"].tolist() == [f"scans/{number}.nii" for number in range(6)]
    assert (arrays["left_out"].tolist(), arrays["features"].dtype) == (["scans/bad.nii"], np.float32)
    np.testing.assert_allclose(embed("scans/3.nii")[1]["features"][0], arrays["features"][3], atol=1e-5)


def test_labels_and_patients_follow_their_scans_and_a_copy_shares_its_patient():
    shutil.copy("scans/1.nii", "scans/copy.nii")
    Path("labels.csv").write_text("scan,patient,label,a,b\n2,p,normal,0,\n1,q,ill,1,no\n0,p,normal,0,yes\n")
    arrays = embed("scans", "--labels", "labels.csv")[1]
    assert arrays["label"].tolist() == ["normal", "ill", "normal", "", "", "", ""]
    assert arrays["patient"].tolist() == ["p", "q", "p", "scans/3.nii", "scans/4.nii", "scans/5.nii", "q"]
    arrays = embed("scans", "--labels", "labels.csv", "--label_column", "[a, b]")[1]
    np.testing.assert_equal(arrays["label"][:4], [[0, 1], [1, 0], [0, np.nan], [np.nan, np.nan]])


def test_another_backbone_gives_the_mean_and_the_peak_of_its_stored_patches():
    words = "--backbone", SMALL_NETWORK, "--slices", 3
    vector = embed("scans/1.nii", *words)[1]["features"][0]
    assert run(erf_cache, "build", "--source", "scans", *words, "--workers", 0).status == 0
    scan = read_store("cache")["1.nii"]
    mean = np.average(scan.features.reshape(scan.chest.size, -1), axis=0, weights=scan.chest.ravel())
    np.testing.assert_allclose(vector, np.r_[mean, scan.features.max((1, 2)).mean(0)], rtol=1e-3, atol=1e-4)


def test_a_file_of_the_users_is_not_replaced():
    np.savez("features.npz", mine=[1])
    assert "did not write it" in run(erf, "embed", "scans").err
    assert list(np.load("features.npz")) == ["mine"]


def test_a_cache_built_before_the_table_is_not_built_again(monkeypatch):
    words = "--source", "scans", "--workers", 0
    assert "unlabelled 6 scans" in run(erf_cache, "build", *words).out
    assert read_store()["0.nii"].label is None
    Path("scans").rename("away")
    assert "nothing labels these scans" in run(erf, "fit", *words).err
    Path("away").rename("scans")
    monkeypatch.setattr("erf_lightning.store.build.build_scan", lambda *_: pytest.fail("a scan was read again"))
    assert run(erf, "fit", *words, "--labels", "labels.csv", "--folds", 3, "--trainer.max_epochs", 1).status == 0
    assert run(erf_cache, "build", *words).status == 0
    assert read_store()["scans/1.nii"].label == "ill"


@pytest.mark.parametrize("sampler", ["css", "erf_lightning.sampling.samplers.css:css"])
def test_a_store_gives_embeddings_picks_and_features_by_name(sampler, capsys):
    words = "--sampler", sampler, "--encoder", SMALL_NETWORK, "--slices", 4, "--workers", 0
    assert run(erf_cache, "build", "--source", "scans", *words, "--model.fusion", "pool").status == 0
    assert run(erf_cache, "prune").status == 0
    store, picks = read_store("cache"), run(erf, "pick", "scans/2.nii", *words, "--json").objects[0]["picks"]
    scan = store["scans/2.nii"]
    assert (len(store), scan.picks.tolist(), scan.features.shape, scan.chest) == (6, picks, (4, 400), None)
    np.testing.assert_allclose(np.linalg.norm(scan.embeddings, axis=1), np.ones(20), rtol=1e-5)
    exec(blocks(ROOT / "docs/features.md", "python")[1], {})
    assert "scans/5.nii" in capsys.readouterr().out
    with pytest.raises(ErfError, match="holds no store"):
        read_store("scans")
