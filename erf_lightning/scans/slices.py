"""A volume whose slices are decoded when they are first used."""

from collections.abc import Callable, Sequence

import numpy as np

from ..workers import threaded

Fill = Callable[[int, np.ndarray], None]  # writes the slice of this index into the array
SMALL_BESIDE, SMALL_AMONG = 0.75, 0.4  # of its larger neighbour's bytes, and of the usual slice's


class Slices:
    """`doubtful` are those that may be cut short or blank, by a look that decodes nothing.

    They are decoded at once, so that a cut file is refused whichever slices are used.
    """

    def __init__(self, shape: tuple[int, ...], dtype: type, fill: Fill, doubtful: Sequence[int]) -> None:
        self.shape, self.dtype, self._fill = shape, np.dtype(dtype), fill
        self._order, self._held = range(shape[0]), dict[int, np.ndarray]()
        self.doubtful = list(doubtful)
        self.take(self.doubtful)

    def __getitem__(self, index: int) -> np.ndarray:
        if (stored := self._order[index]) not in self._held:
            self._fill(stored, plane := np.empty(self.shape[1:], self.dtype))
            self._held[stored] = plane
        return self._held[stored]

    def take(self, indices: Sequence[int]) -> list[np.ndarray]:
        threaded(self.__getitem__, {index for index in indices if self._order[index] not in self._held})
        return [self[index] for index in indices]

    def reverse(self) -> None:
        self._order, self.doubtful = self._order[::-1], [self.shape[0] - 1 - index for index in self.doubtful]

    def whole(self) -> np.ndarray:
        voxels = np.empty(self.shape, self.dtype)

        def fill(index: int) -> None:
            if (stored := self._order[index]) in self._held:
                voxels[index] = self._held[stored]
            else:
                self._fill(stored, voxels[index])
            self._held[stored] = voxels[index]

        threaded(fill, range(len(voxels)))
        return voxels


def telling_row(rows: int) -> int:
    """One that crosses the body. Where it holds one value, the slice is blank, or its copy stopped part-way."""
    return 2 * rows // 3


def is_flat(row: bytes | memoryview, width: int) -> bool:
    """`width` is the bytes of one value."""
    return row[width:] == row[:-width]


def too_small(sizes: Sequence[int]) -> np.ndarray:
    """For the bytes of each slice, whether they are too few. What is blank packs far better than a body."""
    padded = np.pad(sizes, 1, "edge")
    return padded[1:-1] < np.maximum(SMALL_BESIDE * np.maximum(padded[:-2], padded[2:]), SMALL_AMONG * np.median(sizes))
