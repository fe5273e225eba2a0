import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from erf_lightning import ScanError, read_scan
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.scans.hounsfield import rescale
from tests import forms

PHANTOM = make_phantom(1, size=32, slices=6).scan
SCAN = forms.from_phantom(PHANTOM).every(1, 1, 1)
SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]
FILE_FORMS = [
    "clean",
    "no_extension",
    "no_preamble",
    "jpeg_lossless",
    "jpeg_ls",
    "jpeg_2000",
    "rle",
    "enhanced",
    "zipped",
]
FILE_FORMS += ["nifti_lps", "nifti_lps_gz", "nrrd", "mha", "png"]
turns = st.tuples(st.permutations([0, 1, 2]), st.tuples(*[st.sampled_from([1, -1])] * 3))


@given(
    turns,
    st.sampled_from(SYNTAXES),
    st.sampled_from([(1, -1024, 0), (0.5, -2048, 0), (1, 0, 1), (1, -8192, 0)]),
    st.randoms(),
)
@settings(max_examples=120)
def test_any_orientation_order_rescale_and_encoding_gives_the_same_voxels(turn, syntax, scaling, random):
    slope, intercept, signed = scaling
    turned = SCAN.transpose(*turn[0]).every(*turn[1])
    images = forms.slices(turned, RescaleSlope=slope, RescaleIntercept=intercept, PixelRepresentation=signed)
    random.shuffle(images)
    with tempfile.TemporaryDirectory() as folder:
        forms.save(images, Path(folder), syntax)
        np.testing.assert_array_equal(read_scan(folder).voxels, PHANTOM.voxels)


@given(turns, st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".nhdr"]))
def test_any_volume_orientation_gives_the_same_voxels(turn, suffix):
    with tempfile.TemporaryDirectory() as folder:
        forms.save_volume(SCAN.transpose(*turn[0]).every(*turn[1]), Path(folder, f"scan{suffix}"))
        np.testing.assert_array_equal(read_scan(Path(folder, f"scan{suffix}")).voxels, PHANTOM.voxels)
        np.testing.assert_array_equal(read_scan(folder).voxels, PHANTOM.voxels)


def written(name, folder):
    """The form's path, and its last file."""
    _, path, write = forms.FORMS[name]
    write(SCAN, folder / path)
    return folder / path, max(folder.iterdir())


@pytest.mark.parametrize("name", FILE_FORMS)
def test_a_file_cut_short_anywhere_is_refused(name, tmp_path):
    path, file = written(name, tmp_path)
    whole = file.read_bytes()
    # A PNG's last 16 bytes, and a gzip's or a zip's few, hold no pixels.
    last = len(whole) - (24 if name == "png" else 1)
    for length in {*range(0, 700, 7), *np.linspace(0, last, 25).astype(int)}:
        if length <= last:
            file.write_bytes(whole[:length])
            with pytest.raises(ScanError):
                read_scan(path)


@pytest.mark.parametrize("name", FILE_FORMS)
def test_random_damage_gives_a_scan_or_a_scan_error(name, tmp_path):
    path, file = written(name, tmp_path)
    whole, rng, outcomes = file.read_bytes(), np.random.default_rng(0), 0
    for attempt in range(80):
        damaged = np.frombuffer(whole, np.uint8).copy()
        places = rng.integers(min(len(whole), 1200) if attempt % 4 else len(whole), size=rng.integers(1, 6))
        damaged[places] = rng.integers(256, size=len(places))
        file.write_bytes(damaged.tobytes())
        with suppress(ScanError):
            assert read_scan(path).voxels.ndim == 3
            outcomes += 1
    assert outcomes < 80  # some of the damage was noticed


@given(
    st.sampled_from(["u1", "i1", "<u2", ">i2", "i4", "u4"]),
    st.sampled_from([1, 0.5, 2]),
    st.integers(-32768, 3000),
    st.integers(0, 99),
)
@settings(max_examples=200)
def test_rescale_equals_the_formula_for_every_stored_type(dtype, slope, intercept, seed):
    limits = np.iinfo(dtype)
    stored = (
        np.random.default_rng(seed)
        .integers(max(limits.min, -70000), min(limits.max, 70000), 200, endpoint=True)
        .astype(dtype)
    )
    rescale(stored, slope, intercept, out := np.empty(200, np.int16))
    np.testing.assert_array_equal(out, (stored.astype(float) * slope + intercept).round().clip(-1024, 32767))
