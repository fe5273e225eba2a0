"""Put a stack of planes into ERF's orientation, on an even and upright grid.

Positions are in DICOM's patient space, in millimetres: x to the patient's left, y to the back, z to the head.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from ..errors import ScanError
from ..workers import threaded
from .hounsfield import check_hounsfield
from .numbering import middles
from .scan import Grid, LazyScan, Scan, check_size
from .slices import Fill, Slices

AXES = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])  # where each axis of `Scan.voxels` points
SAME_PLACE_MM = 0.02
JITTER = 0.1  # of a step: headers round their positions
HIDDEN_NODULE_MM = 6  # a gap that could hide this, and is more than one slice, is not bridged
SHEAR_DEGREES = 1
TURN_DEGREES = 10


@dataclass(frozen=True)
class VoxelBuffer:
    """An empty volume. Readers fill `stored`, a view of it that is indexed as the file is."""

    voxels: np.ndarray
    order: list[int]  # for each of its axes, that of `stored`
    signs: np.ndarray  # and -1 if that runs backwards
    origin: np.ndarray  # of `stored`, in patient space
    stored_steps: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, ...], origin: np.ndarray, stored_steps: np.ndarray) -> "VoxelBuffer":
        """The file's voxel at `index` lies at `origin + index @ stored_steps`."""
        check_size(shape)
        steps, sizes = stored_steps @ AXES.T, np.linalg.norm(stored_steps, axis=1)
        if not (np.all((sizes > 0.01) & (sizes < 500)) and abs(np.linalg.det(steps)) > 0.3 * sizes.prod()):
            raise ScanError("its header gives an impossible voxel size or orientation. Export it again.")
        cosines = np.abs(steps) / sizes[:, None]
        order = list(max(permutations(range(3)), key=lambda axes: cosines[axes, range(3)].sum()))
        signs = np.where(steps[order, range(3)] < 0, -1, 1)
        voxels = np.empty([shape[axis] for axis in order], np.int16)  # which takes no memory until it is filled
        return cls(voxels, order, signs, origin, stored_steps)

    @property
    def stored(self) -> np.ndarray:
        return self._as_stored(self.voxels)

    @property
    def stack_axis(self) -> int:
        """The axis of `voxels` along which the file's planes follow each other."""
        return self.order.index(0)

    def scan(self, notes: list[str], depths: np.ndarray | None = None) -> Scan:
        """The filled volume. `depths` are the planes' positions in steps, where they are uneven."""
        voxels, steps, axis = self.voxels, self._steps(), self.stack_axis
        check_hounsfield(Scan(voxels, self._spacing(steps)))
        if depths is not None:
            voxels = _respace(voxels, axis, depths[-1] - depths[::-1] if self.signs[axis] < 0 else depths)
        if turn := self._tilt(voxels.shape):
            notes.append(f"The slices were tilted by {turn} degrees, and were resampled upright.")
            voxels, steps = _upright(voxels, np.linalg.inv(steps).T * np.diag(steps)), np.diag(np.diag(steps))
        return Scan(voxels, notes=notes, **self._placed(voxels.shape, steps, depths))

    def lazy_scan(
        self, fill: Fill, doubtful: Callable[[], np.ndarray], notes: list[str], depths: np.ndarray | None = None
    ) -> Scan:
        """`fill` writes one of the file's planes, and `doubtful` flags those for Slices.

        Where a slice is made from several planes, all are read at once.
        """
        if self.stack_axis or depths is not None or self._tilt(self.voxels.shape):
            threaded(lambda plane: fill(plane, self.stored[plane]), range(len(self.stored)))
            return self.scan(notes, depths)
        planes, shape = range(len(self.voxels))[:: self.signs[0]], self.voxels.shape

        def fill_slice(index: int, out: np.ndarray) -> None:
            fill(planes[index], self._as_stored(out[None])[0])

        slices = Slices(shape, np.int16, fill_slice, np.flatnonzero(doubtful()[:: self.signs[0]]).tolist())
        check_hounsfield(scan := LazyScan(slices, notes=notes, **self._placed(shape, self._steps(), None)))
        return scan

    def _as_stored(self, voxels: np.ndarray) -> np.ndarray:
        return voxels[:: self.signs[0], :: self.signs[1], :: self.signs[2]].transpose(
            [*map(self.order.index, range(3))]
        )

    def _steps(self) -> np.ndarray:
        """(3, 3): the move that one index along each axis of `voxels` makes, in AXES' terms."""
        return (self.stored_steps @ AXES.T)[self.order] * self.signs[:, None]

    def _spacing(self, steps: np.ndarray) -> tuple[float, ...]:
        return tuple(round(float(size), 3) for size in np.linalg.norm(steps, axis=1))

    def _tilt(self, shape: tuple[int, ...]) -> str:
        """In degrees, if it is enough to set the scan upright."""
        units = self._steps() / np.linalg.norm(self._steps(), axis=1, keepdims=True)
        shear = np.degrees(np.arcsin(np.abs(units @ units.T - np.eye(3)).max()))
        turn = np.degrees(np.arccos(np.diag(units).min().clip(max=1)))
        return f"{turn:.0f}" if min(shape) > 1 and (shear > SHEAR_DEGREES or turn > TURN_DEGREES) else ""

    def _placed(self, shape: tuple[int, ...], steps: np.ndarray, depths: np.ndarray | None) -> dict[str, Any]:
        """The fields of a Scan that say where it lies."""
        last = np.subtract(self.stored.shape, 1.0)
        if depths is not None:
            last[0] = depths[-1]
        middle = self.origin + last / 2 @ self.stored_steps  # which neither resampling moves
        affine = np.eye(4)
        affine[:3] = np.c_[(steps @ AXES).T, middle - np.subtract(shape, 1) / 2 @ steps @ AXES]
        stored_affine = np.vstack([np.c_[self.stored_steps.T, self.origin], [0, 0, 0, 1]])
        source_grid = Grid(tuple(round(index) + 1 for index in last), stored_affine)
        return {"spacing": self._spacing(steps), "affine": affine, "source_grid": source_grid}

    def nearest_planes(self, scan: Scan, depths: np.ndarray | None = None) -> list[int]:
        """For each slice, the index nearest its middle, along the file's axis that runs between head and feet."""
        places = ((middles(scan) - self.origin) @ np.linalg.inv(self.stored_steps))[:, self.order[0]]
        planes = np.arange(self.stored.shape[self.order[0]])
        return np.interp(places, planes if depths is None else depths, planes).round().astype(int).tolist()


def even_step(positions: np.ndarray, notes: list[str]) -> tuple[float, np.ndarray | None]:
    """The step between ascending `positions`, and, if they are uneven, each one's depth in steps."""
    gaps, length = np.diff(positions), positions[-1] - positions[0]
    step = float(np.quantile(gaps, 0.5, method="lower"))
    if np.abs(positions - np.linspace(positions[0], positions[-1], len(positions))).max() <= JITTER * step:
        return length / len(gaps), None
    worst = int(gaps.argmax())
    missing = round(gaps[worst] / step) - 1
    where = f"between {positions[worst]:.0f} mm and {positions[worst + 1]:.0f} mm"
    if missing > 1 and gaps[worst] - step > HIDDEN_NODULE_MM:
        raise ScanError(f"{missing} slices are missing {where}. Export the series again.")
    step = length / round(length / step)
    notes.append(
        f"Slices are missing or unevenly spaced: the widest gap is {gaps[worst]:.1f} mm, {where}. "
        f"The scan was interpolated to one slice every {step:.2f} mm."
    )
    return step, (positions - positions[0]) / step


def _respace(voxels: np.ndarray, axis: int, depths: np.ndarray) -> np.ndarray:
    shape = list(voxels.shape)
    shape[axis] = round(depths[-1]) + 1
    check_size(tuple(shape))
    out = np.empty(shape, np.int16)
    old, new = np.moveaxis(voxels, axis, 0), np.moveaxis(out, axis, 0)
    for index, place in enumerate(np.interp(np.arange(len(new)), depths, np.arange(len(old)))):
        before = min(int(place), len(old) - 2)
        share = np.float32(place - before)
        new[index] = (old[before] * (1 - share) + old[before + 1] * share).round()
    return out


def _upright(voxels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Resample about the centre; `matrix` takes an index offset in the result to one in `voxels`."""
    import SimpleITK as sitk

    centre = (np.array(voxels.shape[::-1]) - 1) / 2
    move = sitk.AffineTransform(matrix[::-1, ::-1].ravel().tolist(), (0, 0, 0), centre.tolist())
    image = sitk.GetImageFromArray(voxels)
    return sitk.GetArrayFromImage(sitk.Resample(image, move, useNearestNeighborExtrapolator=True))
