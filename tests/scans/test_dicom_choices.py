"""DICOM that is valid, and easy to read wrong."""

from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from erf_lightning import ScanError, read_scan
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.reader import read_source
from erf_lightning.scans.find import find_scans
from tests.support import save_dicom

DERIVED = ["DERIVED", "PRIMARY", "AXIAL"]


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"ImageType": [*DERIVED, "CT_SOM5 MIP"]}, "projection"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "VOLUME", "MAXIMUM"]}, "projection"),
        ({"ImageType": DERIVED, "VolumeBasedCalculationTechnique": "MIN_IP"}, "projection"),
        ({"ImageType": DERIVED, "SeriesDescription": "Lung_MIP 8mm"}, "projection"),
        ({"SeriesDescription": "AXMIP", "ConvolutionKernel": "B70f"}, "projection"),
        ({"RescaleType": "MGML", "SeriesDescription": "Lung iodine"}, "not Hounsfield"),
    ],
)
def test_a_series_that_is_not_the_plain_ct_neither_wins_nor_is_read(chest, tags, cause):
    save_dicom(chest, "study/plain", ImageType=[*DERIVED, "CT_SOM5 MPR"], SeriesNumber=5)
    save_dicom(replace(chest, voxels=chest.voxels + 1), "study/other", SeriesInstanceUID="1.2", **tags)
    assert read_scan("study").digest() == chest.digest()
    with pytest.raises(ScanError, match=cause):
        read_scan("study/other")


@pytest.mark.parametrize("text", ["Chest with MIP", "Thorax maximum inspiration"])
def test_a_plain_series_is_read_whatever_its_protocol_is_called(chest, text):
    assert read_scan(save_dicom(chest, "scan", SeriesDescription=text, ImageType=DERIVED)).digest() == chest.digest()


def test_adjoining_acquisitions_are_one_scan_in_any_order(chest):
    images = dicom_slices(chest, "p", "s")
    for index, image in enumerate(images):
        image.AcquisitionNumber = [1, 3, 2][index // 12]
    write_dicom(images, Path("scan"))
    assert read_scan("scan").digest() == chest.digest()


def chest_then_belly(chest, shift):
    first, second = dicom_slices(chest, "p", "s"), dicom_slices(replace(chest, voxels=chest.voxels + 3), "p", "s")
    for index, image in enumerate(second):
        image.ImagePositionPatient = [0, 0, round(-(28 + shift + index) * chest.spacing[0], 3)]
        image.InstanceNumber = len(first) + index + 1
    return first, second


@pytest.mark.parametrize("shift", [0, 0.3, 0.5])
@pytest.mark.parametrize("told_by", ["acquisition", "stepping acquisitions", "numbering"])
def test_acquisitions_that_overlap_a_little_are_never_shuffled_together(chest, shift, told_by):
    first, second = chest_then_belly(chest, shift)
    for index, image in enumerate(first + second):
        if told_by != "numbering":
            image.AcquisitionNumber = index // (len(first) if told_by == "acquisition" else 4)
    write_dicom(first + second, Path("scan"))
    scans = [read_source(source).voxels for source in find_scans(["scan"])]
    np.testing.assert_array_equal(scans, [chest.voxels, chest.voxels + 3])


def test_overlapping_acquisitions_that_nothing_tells_apart_are_refused(chest):
    first, second = chest_then_belly(chest, 0.3)
    for image in first + second:
        del image.InstanceNumber
    write_dicom(first + second, Path("scan"))
    with pytest.raises(ScanError, match="each acquisition as its own series"):
        read_scan("scan")


@pytest.mark.parametrize(
    ("charset", "text"), [("ISO_IR 100", "Tórax-Abdomen"), ("ISO_IR 144", "Грудная abd"), ("GB18030", "胸部 abd")]
)
def test_text_follows_the_character_set(chest, charset, text):
    save_dicom(chest, "study/a", SpecificCharacterSet=charset, SeriesDescription=text, PatientID=text)
    other = {"SeriesNumber": 0, "SeriesInstanceUID": "1.2", "SpecificCharacterSet": charset, "PatientID": text}
    save_dicom(replace(chest, voxels=chest.voxels[:9]), "study/b", **other)
    assert read_scan("study").digest() == read_scan("study", series=text[:2]).digest() == chest.digest()
    assert find_scans(["study"])[0].series.patient == text


def test_a_map_of_floats_beside_the_slices_is_no_cut_file(chest):
    images = dicom_slices(chest, "p", "s")
    extra = dicom_slices(chest, "p", "s")[0]
    del extra.PixelData
    extra.update({"SOPClassUID": uid.ParametricMapStorage, "BitsAllocated": 32, "FloatPixelData": bytes(4 * 128**2)})
    write_dicom([*images, extra], Path("scan"))
    assert read_scan("scan").digest() == chest.digest()


def test_a_scan_that_was_once_lossy_says_so(chest):
    assert "lossy" in read_scan(save_dicom(chest, "scan", LossyImageCompression="01")).notes[0]


def test_a_codestreams_own_precision_decides_the_sign(chest):
    images = dicom_slices(chest, "p", "s")
    for image, plane in zip(images, chest.voxels, strict=True):
        stream = imagecodecs.jpeg2k_encode(
            plane.view("u2") & 8191, codecformat="j2k", bitspersample=13, reversible=True
        )
        image.update({"PixelRepresentation": 1, "RescaleIntercept": 0})
        image.add_new("PixelData", "OB", encapsulate([bytes(stream)]))
        image["PixelData"].is_undefined_length, image.file_meta.TransferSyntaxUID = True, uid.JPEG2000Lossless
    write_dicom(images, Path("scan"))
    np.testing.assert_array_equal(read_scan("scan").voxels, chest.voxels)


def test_padding_with_the_value_of_water_becomes_air_and_water_does_not(chest):
    padded, expected = chest.voxels.copy(), chest.voxels.copy()
    padded[:, :9, :9], expected[:, :9, :9] = 0, -1024
    images = dicom_slices(replace(chest, voxels=padded), "p", "s")
    for image in images:
        image.add_new("PixelPaddingValue", "US", 1024)
    write_dicom(images, Path("scan"))
    assert (expected == 0).sum() > 100
    np.testing.assert_array_equal(read_scan("scan").voxels, expected)
