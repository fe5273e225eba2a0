"""One DICOM file's header, as plain values: a Frame for each image in it."""

import os
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import IO, Any

from pydicom import Dataset, uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import DicomDictionary, keyword_dict
from pydicom.filereader import data_element_generator
from pydicom.valuerep import TEXT_VR_DELIMS

from ..files import File, most_unpacked, overpacked
from ..scan import check_size
from .layouts import Layouts

KEYWORDS = """SOPClassUID SOPInstanceUID ImageType Modality PatientID StudyInstanceUID StudyDate SeriesInstanceUID
SeriesNumber SeriesDescription BodyPartExamined Manufacturer ManufacturerModelName ConvolutionKernel
AcquisitionNumber TemporalPositionIndex StackID InstanceNumber ImagePositionPatient ImageOrientationPatient
PixelSpacing SliceThickness RescaleSlope RescaleIntercept RescaleType Rows Columns NumberOfFrames
SamplesPerPixel PhotometricInterpretation BitsAllocated BitsStored HighBit PixelRepresentation
PixelPaddingValue PixelPaddingRangeLimit TransferSyntaxUID MediaStorageSOPClassUID AccessionNumber
LossyImageCompression FrameType VolumeBasedCalculationTechnique PatientAge PatientBirthDate PatientSex"""
NAMES = {keyword_dict[keyword]: keyword for keyword in KEYWORDS.split()}
SYNTAX, CHARACTER_SET = 0x00020010, 0x00080005
SHARED, PER_FRAME = 0x52009229, 0x52009230  # Enhanced CT's functional groups
GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTReconstructionSequence",
    "CTImageFrameTypeSequence",
)
FLOAT_PIXEL_DATA = 0x7FE00008  # the first of the elements that can hold pixels
PIXEL_DATA_TAGS = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")  # little and big endian
FLOAT_DATA_TAGS = (b"\xe0\x7f\x08\x00", b"\xe0\x7f\x09\x00")
PIXELS_OPTIONAL = {uid.RTDoseStorage, uid.MRSpectroscopyStorage}


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """One image. `tags` maps keywords to text, a number, or a tuple of them; empty elements are left out."""

    file: File
    index: int
    tags: dict[str, Any]
    syntax: str
    offset: int  # of the pixel data's element


def is_dicom(start: bytes) -> bool:
    """By the marker after the preamble or, in a bare data set, by a first element of group 2 or 8."""
    bare = start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"
    return start[128:132] == b"DICM" or (bare and b"1.2.840.10008." in start)


def read_frames(file: File, stream: IO[bytes], layouts: Layouts) -> list[Frame]:
    """The file's images: none for a report, a directory, a structure set or a map of floats."""
    if known := layouts.find(stream):  # only a plain image's header is learnt, up to the tag of its pixels
        return _frames(file, _values(known[0]), known[1] - 4)
    stream.seek(128)
    stream.seek(132 if stream.read(4) == b"DICM" else 0)
    meta = _elements(stream, little_endian=True, before=0x00030000)
    syntax = _values(_bytes_of(meta)).get("TransferSyntaxUID")
    if deflated := syntax == uid.DeflatedExplicitVRLittleEndian:
        stream = _inflated(file, stream.read())
    little_endian = syntax != uid.ExplicitVRBigEndian
    with warnings.catch_warnings(action="ignore"):
        elements = _elements(stream, little_endian, before=FLOAT_PIXEL_DATA)
        offset, pixels = stream.tell(), stream.read(4)
        elements = {tag: raw for tag, raw in elements.items() if tag != SYNTAX} | meta
        tags = _values(_bytes_of(elements), little_endian)
        kind = tags.get("SOPClassUID") or tags["MediaStorageSOPClassUID"]
        # A file that was cut within this very element holds the start of CT's class.
        image = "Rows" in tags or "Image" in uid.UID(kind).name or uid.EnhancedCTImageStorage.startswith(kind)
        if not image:
            return []
        if pixels not in PIXEL_DATA_TAGS:
            if pixels in FLOAT_DATA_TAGS or kind in PIXELS_OPTIONAL:
                return []
            raise EOFError("the file ends before its pixels")
        if SHARED not in elements and PER_FRAME not in elements:
            if little_endian and not deflated:
                layouts.learn(stream, elements, offset + 4, {*NAMES, CHARACTER_SET}, SYNTAX)
            return _frames(file, tags, offset)
        data = Dataset({element.tag: element for element in elements.values()})
        for shared in data.get("SharedFunctionalGroupsSequence") or []:
            tags |= _group_values(shared, little_endian)
        groups = data.get("PerFrameFunctionalGroupsSequence") or []
        return _frames(file, tags, offset, [_group_values(item, little_endian) for item in groups])


def _frames(file: File, tags: dict[str, Any], offset: int, each: Sequence[dict[str, Any]] = ()) -> list[Frame]:
    count, syntax = int(tags.get("NumberOfFrames", 1)), tags.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
    check_size((count, int(tags["Rows"]), int(tags["Columns"])))
    if each and len(each) != count:
        raise ValueError("frames and functional groups differ in number")
    if not each and count > 1:  # a plain multi-frame image places only its first frame
        tags.pop("ImagePositionPatient", None)
    return [Frame(file, index, tags | own, syntax, offset) for index, own in enumerate(each or [{}])]


def _inflated(file: File, packed: bytes) -> BytesIO:
    data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, limit := most_unpacked(len(packed)))
    if len(data) == limit:
        raise overpacked(file.name)
    return BytesIO(data)


def _elements(stream: Any, little_endian: bool, before: int) -> dict[int, Any]:
    """pydicom's raw elements up to a tag. Building a Dataset of them would double the time."""
    start = stream.read(6)
    stream.seek(-len(start), os.SEEK_CUR)
    implicit = not (start[4:].isalpha() and start[4:].isupper())  # files do not always keep to their syntax
    found = data_element_generator(stream, implicit, little_endian, lambda tag, *_: int(tag) >= before)
    return {int(element.tag): element for element in found}


def _group_values(item: Dataset, little_endian: bool) -> dict[str, Any]:
    groups = (group for name in GROUPS for group in item.get(name) or [])
    return _values(_bytes_of({int(tag): raw for group in groups for tag, raw in group.items()}), little_endian)


def _bytes_of(elements: dict[int, Any]) -> dict[int, bytes]:
    return {tag: elements[tag].value for tag in elements.keys() & {*NAMES, CHARACTER_SET}}


def _values(raws: dict[int, bytes], little_endian: bool = True) -> dict[str, Any]:
    """Most elements repeat from slice to slice, so each distinct one is converted once."""
    charset = raws.pop(CHARACTER_SET, None) or b""
    return {
        NAMES[tag]: value
        for tag, raw in raws.items()
        if raw and (value := _convert(tag, raw, little_endian, charset)) != ""
    }


@lru_cache(maxsize=4096)
def _convert(tag: int, value: bytes, little_endian: bool, charset: bytes) -> Any:
    kind = DicomDictionary[tag][0][:2]  # "US or SS" is read as US: padding is compared bit for bit
    if kind in ("DS", "IS"):
        text = value.strip(b" \0").replace(b",", b".")
        numbers = tuple(map(float, text.split(b"\\"))) if text else ("",)
        return numbers if len(numbers) > 1 else numbers[0]
    if kind in ("US", "UL"):
        return int.from_bytes(value[: 2 if kind == "US" else 4], "little" if little_endian else "big")
    if not charset:
        return value.strip(b" \0").decode(errors="backslashreplace")
    encodings = convert_encodings(charset.strip(b" \0").decode("latin-1").split("\\"))
    return decode_bytes(value, encodings, TEXT_VR_DELIMS).strip(" \0")
