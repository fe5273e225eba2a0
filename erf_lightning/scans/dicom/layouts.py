"""The files of a series differ in their values, and seldom in where those lie. So few of them need parsing."""

from collections.abc import Collection
from typing import IO, Any, NamedTuple

MOST_LAYOUTS = 32
MOST_BYTES = 1 << 16  # of a header; comparing more is no quicker than parsing
UNDEFINED_LENGTH = 0xFFFFFFFF


class Layout(NamedTuple):
    end: int  # of the header
    mask: int  # its bytes as one number: ones wherever they are tags and lengths, and zeros in values
    marks: int  # what they hold there
    places: dict[int, slice]  # of the values that are wanted, by tag


class Layouts:
    """A file whose tags and lengths are byte for byte another's would be parsed into the same places."""

    def __init__(self) -> None:
        self._known: list[Layout] = []

    def find(self, stream: IO[bytes]) -> tuple[dict[int, bytes], int] | None:
        """The wanted values, and where the header ends."""
        stream.seek(0)
        head = stream.read(max((layout.end for layout in self._known), default=0))
        number = int.from_bytes(head, "little")
        for layout in self._known:
            if len(head) >= layout.end and number & layout.mask == layout.marks:
                return {tag: head[place] for tag, place in layout.places.items()}, layout.end
        return None

    def learn(self, stream: IO[bytes], elements: dict[int, Any], end: int, wanted: Collection[int], fixed: int) -> None:
        """From pydicom's raw `elements`. The value of the tag `fixed` says how the others are parsed."""
        if len(self._known) >= MOST_LAYOUTS or end > MOST_BYTES:
            return
        stream.seek(0)
        head, mask, places = stream.read(end), bytearray(b"\xff" * end), dict[int, slice]()
        for tag, raw in elements.items():
            if getattr(raw, "length", UNDEFINED_LENGTH) == UNDEFINED_LENGTH:  # a sequence, which must match whole
                if tag in wanted:
                    return
                continue
            place = slice(raw.value_tell, raw.value_tell + raw.length)
            mask[place] = mask[place] if tag == fixed else bytes(raw.length)
            places |= {tag: place} if tag in wanted else {}
        bits = int.from_bytes(mask, "little")
        self._known.insert(0, Layout(end, bits, int.from_bytes(head, "little") & bits, places))
