"""A folder of PNG, JPEG, BMP or TIFF slices -> Scan."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..errors import ScanError
from ..grouping import grouped
from ..workers import threaded
from .files import File, check_packing, decoding, pattern
from .hounsfield import is_hounsfield, rescale, sparse
from .scan import Acquisition, LazyScan, Scan, SourceImage
from .slices import Slices, too_small

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
MARKERS = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
ENDS = {"PNG": b"IEND\xaeB`\x82", "JPEG": b"\xff\xd9"}  # the other formats have no mark, and are read whole
OFFSETS = (32768, 1024, 0)  # what exporters add so that Hounsfield units fit 16 unsigned bits
COPY = re.compile(r"( \(\d+\)| - copy| copy)(?=\.\w+$)", re.IGNORECASE)


def is_image(name: str, start: bytes) -> bool:
    return start.startswith(MARKERS) or name.casefold().endswith(SUFFIXES)


def image_stacks(sizes: dict[str, int]) -> tuple[list[list[str]], list[str]]:
    """Part a folder's images, given as name -> bytes, into stacks by their names; also returns notes."""
    names = [n for n in sizes if (first := COPY.sub("", n)) == n or sizes.get(first) != sizes[n]]
    stacks = []
    for alike in grouped(names, lambda name: pattern(name.rpartition(".")[0] or name)):
        # In p1_01.png, p1_02.png, p2_01.png the last number counts slices, and the others name scans.
        parts = grouped(alike, lambda name: tuple(_numbers(name)[:-1]))
        stacks += parts if len(parts) <= len(alike) / 2 else [alike]
    stacks = [stack for stack in stacks if len(stack) > 1] or [[name] for name in names]
    skipped = len(sizes) - sum(map(len, stacks))
    return stacks, [f"Skipped {skipped} image(s) that are copies or not named like the slices."] if skipped else []


def read_images(files: list[File], notes: list[str]) -> Scan:
    """`files` are in the order of their numbers, which the slices keep."""
    _check_numbers([file.name for file in files], notes)
    with _opened(files[0]) as image:
        check_packing((len(files), *image.size), files)
        stored_size = image.size
        ImageOps.exif_transpose(image, in_place=True)
        size, deep, kind = image.size, _deep(image), str(image.format)

    def fill(index: int, out: np.ndarray) -> None:
        name = files[index].name
        with _opened(files[index]) as image:
            if sorted(image.size) == sorted(size):  # any other is refused before it is decoded
                ImageOps.exif_transpose(image, in_place=True)
            if image.size != size or _deep(image) != deep:
                raise ScanError(f"{name} differs from {files[0].name} in size or bit depth. Keep one scan to a folder.")
            if getattr(image, "n_frames", 1) > 1:
                raise ScanError(f"{name} holds several images. Save one slice to a file.")
            out[:] = np.asarray(image if deep or image.mode == "L" else image.convert("L"))

    def is_plain(file: File) -> bool:
        """Whether it is like the first, and ends as it should."""
        with _opened(file) as image:
            alike = (image.size, _deep(image), getattr(image, "n_frames", 1)) == (stored_size, deep, 1)
            image.fp.seek(-8, os.SEEK_END)
            return alike and image.fp.read().endswith(ENDS.get(image.format, ()))

    shape, images = (len(files), *size[::-1]), [SourceImage(file.name) for file in files]
    known: dict[str, Any] = {"notes": notes, "acquisition": Acquisition(kind), "source_images": images}
    if deep:
        return Scan(_hounsfield(Slices(shape, np.uint16, fill, []).whole(), notes), **known)
    notes.append("Assumed that the 8-bit images show a lung window.")
    if kind not in ENDS:
        return Scan(Slices(shape, np.uint8, fill, []).whole(), **known)
    doubtful = ~np.array(list(map(is_plain, files))) | too_small([file.bytes_on_disk() for file in files])
    return LazyScan(Slices(shape, np.uint8, fill, np.flatnonzero(doubtful).tolist()), **known)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    with decoding(file.name), file.open() as stream, Image.open(stream) as image:
        yield image


def _deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _hounsfield(words: np.ndarray, notes: list[str]) -> np.ndarray:
    """Convert 16-bit images in place."""
    for offset in OFFSETS:
        stored = words if offset else words.view(np.int16)
        if is_hounsfield(sparse(stored).astype(int) - offset):
            notes.append(f"Took the 16-bit values as Hounsfield units plus {offset}.")
            threaded(lambda i: rescale(stored[i].copy(), 1, -offset, words[i].view(np.int16)), range(len(words)))  # noqa: B023
            return words.view(np.int16)
    raise ScanError("its 16-bit values are not Hounsfield units plus 0, 1024 or 32768. Export it as DICOM.")


def _check_numbers(names: list[str], notes: list[str]) -> None:
    numbers = [_numbers(name) for name in names]
    if len(names) < 3 or not numbers[0]:
        return
    # Where several numbers change together, the one that changes least is the slice's.
    counter = min((c for c in zip(*numbers, strict=True) if len(set(c)) == len(c)), key=_span, default=None)
    if counter is None:
        raise ScanError("its file names do not give each slice one number. Keep one scan to a folder.")
    gaps = [b - a for a, b in pairwise(counter)]
    step, worst = sorted(gaps)[(len(gaps) - 1) // 2], gaps.index(max(gaps))
    where = f"between {names[worst]} and {names[worst + 1]}"
    if min(gaps) < 0:
        raise ScanError("its file names do not give the slices' order. Number them 1, 2, 3 from the head.")
    if gaps[worst] > 2.5 * step:
        raise ScanError(f"{round(gaps[worst] / step) - 1} slices are missing {where}. Copy the scan again.")
    if gaps[worst] > 1.5 * step:
        notes.append(f"A slice is missing {where}.")


def _span(numbers: tuple[int, ...]) -> int:
    return max(numbers) - min(numbers)


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]
