"""One scan on its way from voxels to features. Building the store and predicting both run this."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import ErfError
from ..scans.lungs import lung_masks
from ..scans.profile import Profile, lung_profile
from ..scans.scan import Scan
from .networks import Networks
from .samplers import load_sampler
from .window import windowed

PROFILE_WEIGHT = 8  # copies of each measure, so that the L2 penalty weighs it as so many features

Value = tuple[np.ndarray, dict[str, Any]]  # a stage's array, and the plain values that go with it
Keeper = Callable[[str, Callable[[], Value]], Value]


class Sample(NamedTuple):
    images: np.ndarray  # uint8 (count, size, size)
    depths: np.ndarray  # from 0 at the head to 1 at the feet
    indices: np.ndarray | None = None  # of the slices, where the images are whole ones

    def plain(self) -> dict[str, Any]:
        indices = None if self.indices is None else self.indices.tolist()
        return {"depths": np.asarray(self.depths, float).tolist(), "indices": indices}


class Stages:
    """What a sampler sees of a scan. Each stage is computed when it is first asked for.

    `keep(stage, compute)` may answer from a store, and then `read` is never called.
    """

    def __init__(self, read: Callable[[], Scan], count: int, networks: Networks, keep: Keeper | None = None) -> None:
        self._read, self._count, self._networks, self._stored = read, count, networks, keep is not None
        self._keep: Keeper = keep or (lambda stage, compute: compute())
        self.recipe = networks.recipe

    @classmethod
    def of(cls, scan: Scan, networks: Networks) -> "Stages":
        return cls(lambda: scan, len(scan.voxels), networks)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def images(self) -> np.ndarray:
        """Every slice, windowed: uint8 (slices, size, size), head first."""
        return self._keep("slices", lambda: (self._window(np.arange(len(self))), {}))[0]

    @cached_property
    def embeddings(self) -> np.ndarray:
        """Unit-length float32 (slices, width), from the recipe's encoder."""
        return self._keep("embeddings", lambda: (self._networks.run("encoder", self.images), {}))[0]

    @cached_property
    def profile(self) -> Profile:
        rows = self._keep("lungs", lambda: (np.array(lung_profile(self._read()), np.float32), {}))[0]
        return Profile.from_array(rows)

    def take(self, indices: Any) -> Sample:
        """The sample made of these whole slices, in anatomical order."""
        indices = np.unique(np.asarray(indices))
        if not len(indices) or indices.dtype.kind not in "iu" or indices[0] < 0 or indices[-1] >= len(self):
            raise ErfError(f"the sampler {self.recipe.sampler} must pick whole numbers from 0 to len(scan) - 1.")
        # Without a store to fill, only the picked slices need windowing.
        images = self.images[indices] if self._stored or "images" in vars(self) else self._window(indices)
        return Sample(images, indices / max(1, len(self) - 1), indices)

    @cached_property
    def chosen(self) -> Sample:
        """The sampler's answer, never a stored one."""
        sample = load_sampler(self.recipe.sampler)(self, self.recipe.slices)
        size = (self.recipe.size,) * 2
        if (
            not isinstance(sample, Sample)
            or sample.images.shape != (len(sample.depths), *size)
            or sample.images.dtype != np.uint8
        ):
            raise ErfError(
                f"the sampler {self.recipe.sampler} must return scan.take(indices), or a Sample of uint8 images."
            )
        return sample

    @cached_property
    def sample(self) -> Sample:
        images, plain = self._keep("sample", lambda: (self.chosen.images, self.chosen.plain()))
        return Sample(images, np.array(plain["depths"]), plain["indices"] and np.array(plain["indices"]))

    @cached_property
    def inputs(self) -> Value:
        """What the classifier takes: a frozen backbone's features, or else the images."""
        if not self.recipe.frozen:
            return self.sample.images, self.sample.plain()

        def compute() -> Value:
            images, profile = self.sample.images, self.profile
            seen = self._networks.run("backbone", images, lung_masks(images))
            # A slice alone cannot tell a nodule from a vessel. The profile has seen the slices around it.
            places = self.sample.depths * (len(self) - 1)
            measured = np.log1p([np.interp(places, profile.slices, v / 100) for v in (profile.opacity, profile.nodule)])
            return np.hstack([seen, np.tile(measured.T, PROFILE_WEIGHT)], dtype=np.float32), self.sample.plain()

        return self._keep("features", compute)

    def _window(self, indices: np.ndarray) -> np.ndarray:
        return windowed(self._read(), indices.tolist(), self.recipe.window, self.recipe.size)
