"""Decode a DICOM file's pixels with imagecodecs, which is the fastest and frees the GIL."""

import re
import struct
from collections.abc import Callable
from io import BytesIO
from typing import Any

import cv2
import imagecodecs
import numpy as np
from pydicom import dcmread, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import get_j2k_parameters

from ...errors import ScanError
from ..files import decoding
from ..hounsfield import rescale
from ..scan import AIR_HU
from ..slices import is_flat, telling_row
from .header import Frame

NATIVE = {
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
}
CODECS: dict[str, str] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
    uid.RLELossless: "dicomrle_decode",
}
DENSEST_HU = 3071  # the top of CT's usual scale
LEAST_PADDING = 0.001  # of a slice, in one piece
JPEG_LS_FRAME = re.compile(rb"\xff\xf7\0\x0b(.)", re.DOTALL)  # the header of a grey image, up to its precision
END_OF_IMAGE = b"\xff\xd9"
END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"


def encoded_frames(frame: Frame) -> list[Any]:
    """The bytes of each image in `frame`'s file."""
    if frame.syntax not in NATIVE and frame.syntax not in CODECS:
        raise ScanError(
            f"{frame.file.name} is encoded as {uid.UID(frame.syntax).name}, which is retired or not "
            "supported. Export the series uncompressed or lossless."
        )
    tags, count = frame.tags, int(frame.tags.get("NumberOfFrames", 1))
    size = tags["Rows"] * tags["Columns"] * tags["BitsAllocated"] // 8
    with frame.file.open() as stream:
        if frame.syntax == uid.DeflatedExplicitVRLittleEndian:
            data = dcmread(stream).PixelData
            length = len(data)
        else:
            stream.seek(frame.offset)
            head = stream.read(8)
            explicit = head[4:8] in (b"OB\0\0", b"OW\0\0", b"UN\0\0")
            order = ">I" if frame.syntax == uid.ExplicitVRBigEndian else "<I"
            (length,) = struct.unpack(order, stream.read(4) if explicit else head[4:])
            data = stream.read()
    if frame.syntax in NATIVE:
        if not 0 <= length - count * size <= 1 or len(data) < length:
            raise EOFError("the pixels do not match the header's size")
        return [memoryview(data)[i * size : (i + 1) * size] for i in range(count)]
    if data.rfind(END_OF_FRAGMENTS) < 0:  # JPEG decoders would fill in what is missing
        raise EOFError("the pixels are cut short")
    return list(generate_frames(BytesIO(data), number_of_frames=count))


def look_at_file(frame: Frame) -> tuple[bool, int]:
    """Without decoding its one image: whether that may be cut short or blank, and the bytes that it takes."""
    file, syntax = frame.file, frame.syntax
    size, packed = file.folder.stamp(file.name)[0], file.bytes_on_disk()
    with decoding(file.name):
        if syntax in CODECS:
            tail = file.read(max(0, size - 16), 16)
            return not (tail.endswith(END_OF_FRAGMENTS) and (syntax == uid.RLELossless or END_OF_IMAGE in tail)), packed
        start, row, width = frame.offset + (8 if syntax == uid.ImplicitVRLittleEndian else 12), *_row_bytes(frame)
        if syntax not in NATIVE or not 0 <= size - start - row * frame.tags["Rows"] <= 1:
            return True, packed
        return packed >= size and is_flat(file.read(start + row * telling_row(frame.tags["Rows"]), row), width), packed


def look_at_bytes(frame: Frame, encoded: Any) -> tuple[bool, int]:
    """The same for one of `encoded_frames`."""
    if frame.syntax in CODECS:
        return frame.syntax != uid.RLELossless and END_OF_IMAGE not in encoded[-8:], len(encoded)
    row, width = _row_bytes(frame)
    return is_flat(bytes(encoded[row * telling_row(frame.tags["Rows"]) :][:row]), width), len(encoded)


def _row_bytes(frame: Frame) -> tuple[int, int]:
    """Those of a row, and of one value."""
    width = frame.tags["BitsAllocated"] // 8
    return frame.tags["Columns"] * width, width


def decode(frame: Frame, encoded: Any) -> np.ndarray:
    """One image's stored values, (rows, columns), with their sign and without the unused bits."""
    tags = frame.tags
    shape, bits, allocated = (tags["Rows"], tags["Columns"]), tags["BitsStored"], tags["BitsAllocated"]
    word = np.dtype(f"{'i' if tags['PixelRepresentation'] else 'u'}{allocated // 8}")
    if frame.syntax in NATIVE:
        order: Any = ">" if frame.syntax == uid.ExplicitVRBigEndian else "<"
        stored = np.frombuffer(encoded, word.newbyteorder(order)).reshape(shape)
    else:
        codec: Callable[..., Any] = getattr(imagecodecs, CODECS[frame.syntax])
        if frame.syntax == uid.RLELossless:
            stored = np.frombuffer(codec(encoded, word), word).reshape(shape)
        elif END_OF_IMAGE not in encoded[-8:]:
            raise EOFError("the image has no end marker")
        else:
            stored = codec(encoded)
        if stored.shape != shape:
            raise ValueError("the pixels do not match the header's size")
    stored = stored.astype(word, copy=False)
    if not 0 < bits <= allocated:
        raise ValueError("more bits are stored than allocated")
    if frame.syntax not in NATIVE and 0 < (precision := _precision(frame.syntax, encoded)) < allocated:
        bits = precision
    if unused := allocated - bits:
        high = tags.get("HighBit", bits - 1) if frame.syntax in NATIVE else bits - 1
        stored = stored << (allocated - 1 - max(high, bits - 1))
        stored >>= unused
    return stored


def _precision(syntax: str, encoded: bytes) -> int:
    """The bits that a codestream says it holds, which then outrank BitsStored. 0 where it does not say."""
    if syntax in uid.JPEG2000TransferSyntaxes:
        return int(get_j2k_parameters(encoded).get("precision", 0))  # type: ignore[call-overload]
    found = syntax in uid.JPEGLSTransferSyntaxes and JPEG_LS_FRAME.search(encoded, 0, 512)
    return ord(found[1]) if found else 0


def write_hounsfield(frame: Frame, stored: np.ndarray, out: np.ndarray) -> None:
    tags = frame.tags
    slope, intercept = tags.get("RescaleSlope", 1), tags.get("RescaleIntercept", 0)
    rescale(stored, slope, intercept, out)
    if "PixelPaddingValue" in tags:
        ends = tags["PixelPaddingValue"], tags.get("PixelPaddingRangeLimit", tags["PixelPaddingValue"])
        low, high = sorted(np.array(ends, np.uint16).astype(np.int16 if stored.dtype.kind == "i" else int))
        # Padding is defined on stored values. Most lies below air, where the rescale has dealt with it.
        least, most = sorted(int(end) * slope + intercept for end in (low, high))
        if most > AIR_HU:
            padding = (stored >= low) & (stored <= high)
            out[padding if least > DENSEST_HU else _around_the_field(padding)] = AIR_HU


def _around_the_field(padding: np.ndarray) -> np.ndarray:
    """Where tissue can have the padding's value too, padding is only what reaches in from the edge in one piece."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(padding.view(np.uint8), connectivity=4)
    edge = np.unique(np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    return padding & np.isin(labels, edge[boxes[edge, cv2.CC_STAT_AREA] >= max(9, LEAST_PADDING * padding.size)])
