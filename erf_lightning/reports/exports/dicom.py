"""`--export dicom`: a Key Object Selection of the key slices, and a Secondary Capture of each with its evidence.

They join the source's own study, so they carry the patient's identity. Nothing else that ERF writes does.
"""

import re
import warnings
from io import BytesIO
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import cv2
import numpy as np
from pydicom import Dataset, dcmread, uid

from ... import __version__
from ...disk import digest
from ...errors import ScanError
from ...reader import CHANGED
from ...scans.numbering import slice_through
from ...scans.scan import LUNG_WINDOW, SourceImage, to_grey
from ...screening.exporting import Exported, Scored
from ...screening.finding import hottest_point
from ...screening.maps import heat, overlaid
from ..page import slice_title

SELECTION_SERIES, CAPTURE_SERIES = 9901, 9902  # after the scanner's own
RESEARCH = "ERF: research only, not for diagnosis"
MAKER: dict[str, Any] = {"manufacturer": "ERF", "software_versions": __version__}
FONT, TEXT_RGB = cv2.FONT_HERSHEY_SIMPLEX, (255, 209, 102)
MOST_LETTERS = 26  # of a finding, for a series' description to stay within 64
TEXT_COLUMNS = 1100  # the font has its natural size in an image this wide
OF_THE_PIXELS = ("BurnedInAnnotation", "LossyImageCompression")
# highdicom wants these on its evidence, and checks values that real files bend. The true ones are copied in after.
BLANKS = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"


def export_dicom(scored: Scored) -> Exported:
    source, scan, result, *_ = scored
    if not source.series:
        raise ScanError("it is not DICOM, so it has no study to join.")
    if not result.key_slices:
        raise ScanError("this model blends slices, so it has no key images.")
    if not scan.source_images:
        raise ScanError("its series is not axial, so no image of it is a key slice.")
    images = [scan.source_images[index] for index in result.key_slices]
    if not (source.series.study and source.series.uid and all(image.uid for image in images)):
        raise ScanError("its files lack the UID of their study, series or image.")
    try:
        with warnings.catch_warnings(action="ignore"):  # of the source's values, which are copied as they are
            with source.files[0].open() as stream:
                header = dcmread(stream, stop_before_pixels=True, force=True)
            if not source.unchanged():  # the header could be another patient's
                raise ScanError(CHANGED)
            # A series for each finding that is not cleared, or else for the likeliest.
            ranked = list(result.by_urgency.items()) or [("", result)]
            shown = dict(ranked[:1]) | {
                name: own for name, own in ranked if own.kind != "cleared" and own.evidence is not None
            }
            made, mapped = dict[str, Dataset](), [own for own in shown.values() if own.evidence is not None]
            for number, finding in enumerate(shown):
                made |= _captures(scored, header, images, finding, number)
            # In a tilted series, the hottest point can lie on another image.
            hottest = [scan.source_images[slice_through(scan, *hottest_point(own))] for own in mapped]
            made["key-images.dcm"] = _selection(scored, header, images + hottest)
            return Exported({name: _encoded(dataset, header) for name, dataset in made.items()})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        # The error's text may quote the patient's name.
        raise ScanError(f"its header has a value that DICOM does not allow ({type(error).__name__}).") from error


def _selection(scored: Scored, header: Dataset, images: list[SourceImage]) -> Dataset:
    import highdicom

    evidence = {image.uid: _stand_in(header, image) for image in images}
    title = highdicom.sr.CodedConcept("113004", "DCM", "For Research")
    content = highdicom.ko.KeyObjectSelection(title, list(evidence.values()), description=_summary(scored))
    for item in content[0].ContentSequence[1:]:
        (reference,) = item.ReferencedSOPSequence
        _name_frames(reference, header, [image for image in images if image.uid == reference.ReferencedSOPInstanceUID])
    return highdicom.ko.KeyObjectSelectionDocument(
        list(evidence.values()),
        content,
        series_instance_uid=_uid(scored, "selection"),
        series_number=SELECTION_SERIES,
        sop_instance_uid=_uid(scored, "selection", 1),
        instance_number=1,
        series_description=f"ERF key images, model {scored.model} (research only)",
        **MAKER,
    )


def _captures(
    scored: Scored, header: Dataset, images: list[SourceImage], finding: str, number: int
) -> dict[str, Dataset]:
    import highdicom

    scan, result, captures = scored.scan, scored.result.findings.get(finding, scored.result), {}
    part, subject = f"capture{number or ''}", re.sub(r"[^ -\[\]-~]", "?", finding)[:MOST_LETTERS]
    assert scan.spacing
    maps = None if result.evidence is None else heat(result.evidence, result.suspicion)
    for place, (index, image) in enumerate(zip(result.key_slices, images, strict=True)):
        title = f"{slice_title(result, index)}, {result.key_positions[place]:.1f} mm"
        title += f", {_ascii(finding)}" if finding and maps is not None else ""
        capture: Any = highdicom.sc.SCImage(
            _picture(to_grey(scan.plane(index), LUNG_WINDOW), None if maps is None else maps[place], _ascii(title)),
            "RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            study_instance_uid=header.StudyInstanceUID,
            series_instance_uid=_uid(scored, part),
            series_number=CAPTURE_SERIES + number,
            sop_instance_uid=_uid(scored, part, place + 1),
            instance_number=place + 1,
            pixel_spacing=(scan.spacing[1], scan.spacing[2]),
            patient_orientation=("L", "P"),
            transfer_syntax_uid=uid.ExplicitVRLittleEndian,
            series_description=f"ERF {subject or 'evidence'}, model {scored.model} (research only)",
            **MAKER,
        )
        reference = Dataset()
        reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = header.SOPClassUID, image.uid
        _name_frames(reference, header, [image])
        capture.SourceImageSequence, capture.ImageComments = [reference], _summary(scored)
        capture.ConversionType, capture.BodyPartExamined = "WSD", "CHEST"
        capture.update({header[name].tag: header[name] for name in OF_THE_PIXELS if name in header})
        captures[f"evidence{f'-{number + 1}' if number else ''}-{place + 1:03}.dcm"] = capture
    return captures


def _picture(grey: np.ndarray, strength: np.ndarray | None, title: str) -> np.ndarray:
    """RGB. The words are drawn in, since not every viewer shows a series' description."""
    picture = overlaid(grey, strength)
    rows, columns = grey.shape
    scale = columns / TEXT_COLUMNS
    line = round(32 * scale)
    places = {title: (line // 3, line), RESEARCH: (line // 3, rows - line // 2)}
    for text, (left, base) in (places | {"R": (line // 3, rows // 2), "L": (columns - line, rows // 2)}).items():
        (width, height), below = cv2.getTextSize(text, FONT, scale, 1)
        cv2.rectangle(picture, (left - 1, base - height - 1), (left + width, base + below), (0, 0, 0), cv2.FILLED)
        cv2.putText(picture, text, (left, base), FONT, scale, TEXT_RGB, 1, cv2.LINE_AA)
    return picture


def _summary(scored: Scored) -> str:
    result = scored.result
    return _ascii(" ".join([f"{RESEARCH}. {result.status}. {result.reason}", scored.about, *result.notes]))


def _ascii(text: str) -> str:
    """The files keep the source's character set, and every one of those holds ASCII."""
    return text.encode("ascii", "replace").decode()


def _uid(scored: Scored, *part: object) -> str:
    """The same for the same result on the same images, wherever and whenever it is made."""
    assert scored.source.series
    series, images = scored.source.series, [image.uid for image in scored.scan.source_images]
    name = digest(scored.origin, series.patient, series.study, series.uid, images, scored.result.key_slices, part)
    return f"2.25.{uuid5(NAMESPACE_OID, name).int}"


def _stand_in(header: Dataset, image: SourceImage) -> Dataset:
    """As much of an image's header as a reference to it takes."""
    dataset = Dataset()
    dataset.SOPInstanceUID = image.uid
    for name in BLANKS.split():
        setattr(dataset, name, None)
    for name in ("SOPClassUID", "StudyInstanceUID", "SeriesInstanceUID", "Rows", "Columns"):
        dataset.add(header[name])
    return dataset


def _name_frames(reference: Dataset, header: Dataset, images: list[SourceImage]) -> None:
    if "PerFrameFunctionalGroupsSequence" in header:
        reference.ReferencedFrameNumber = list(dict.fromkeys(image.frame + 1 for image in images))


def _encoded(dataset: Any, header: Dataset) -> bytes:
    dataset.copy_patient_and_study_information(header)
    if "SpecificCharacterSet" in header:
        dataset.add(header["SpecificCharacterSet"])
    dataset.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()
