"""Volume and image files whose headers say more than a library reads."""

import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from erf_lightning import ScanError, read_scan
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey
from tests.support import save_nifti

IDENTITY = "TransformMatrix = 1 0 0 0 1 0 0 0 1\n"


def metaimage(scan, lines):
    """Its slices run from the feet, as the identity matrix says."""
    sizes, spacing = (" ".join(map(str, values[::-1])) for values in (scan.voxels.shape, scan.spacing))
    Path("in").mkdir()
    Path("in/a.mhd").write_text(
        f"ObjectType = Image\nNDims = 3\nBinaryData = True\n{lines}ElementSpacing = {spacing}\nDimSize = {sizes}\n"
        "ElementType = MET_SHORT\nElementDataFile = a.raw\n"
    )
    scan.voxels[::-1].astype("<i2").tofile("in/a.raw")
    return "in"


@pytest.mark.parametrize(
    "lines",
    [
        "AnatomicalOrientation = RAS\n",
        f"{IDENTITY}AnatomicalOrientation = RAS\n",
        "AnatomicalOrientation = ???\n",
        "CenterOfRotation = 0 0 0\n",
    ],
)
def test_metaimage_that_may_be_upside_down_is_refused(chest, lines):
    with pytest.raises(ScanError, match="orientation"):
        read_scan(metaimage(chest, lines))


@pytest.mark.parametrize(
    "lines",
    ["AnatomicalOrientation = RAI\n", "".join(f"0009|{n:04x} = some text\n" for n in range(300)) + IDENTITY],
    ids=["letters", "long"],
)
def test_metaimage_that_is_clear_is_read(chest, lines):
    assert read_scan(metaimage(chest, lines)).digest() == chest.digest()


@pytest.mark.parametrize(
    ("unit", "millimetres"), [("mm", 1), ("cm", 10), ("m", 1000), ("microns", 0.001), ("ft", None)]
)
def test_nrrd_spacing_follows_its_space_units(chest, unit, millimetres):
    z, y, x = (size / (millimetres or 1) for size in chest.spacing)
    header = (
        "NRRD0005\ntype: short\ndimension: 3\nspace: left-posterior-superior\nsizes: 128 128 36\nendian: little\n"
        f"space directions: ({x},0,0) (0,{y},0) (0,0,{-z})\nencoding: raw\nspace units:" + f' "{unit}"' * 3 + "\n\n"
    )
    Path("a.nrrd").write_bytes(header.encode() + chest.voxels.astype("<i2").tobytes())
    if millimetres is None:
        with pytest.raises(ScanError, match="given in ft"):
            read_scan("a.nrrd")
    else:
        assert (read_scan("a.nrrd").spacing, read_scan("a.nrrd").digest()) == (chest.spacing, chest.digest())


@pytest.mark.parametrize(("sform", "length"), [(1, 1.0000005), (1, 7), (0, 1.0000005)])
def test_a_quaternion_that_is_too_long_does_not_stop_a_nifti(chest, sform, length):
    data = bytearray(save_nifti(chest, "a.nii").read_bytes())
    struct.pack_into("<2h3f", data, 252, 1, sform, 0, 0, length)  # half a turn about z; qfac then points z down
    struct.pack_into("<f", data, 76, -1)
    Path("a.nii").write_bytes(data)
    assert read_scan("a.nii").digest() == chest.digest()


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(
    ("orientation", "stored"), [(3, Image.ROTATE_180), (6, Image.ROTATE_90), (4, Image.FLIP_TOP_BOTTOM)]
)
def test_images_are_turned_as_their_exif_says(chest, suffix, orientation, stored):
    grey, exif = np.stack([to_grey(plane, LUNG_WINDOW) for plane in chest.voxels[:, 10:]]), Image.Exif()
    exif[0x0112] = orientation
    Path("in").mkdir()
    for index, plane in enumerate(grey):
        Image.fromarray(plane).transpose(stored).save(f"in/{index}.{suffix}", exif=exif)
    np.testing.assert_array_equal(read_scan("in").voxels, grey)
