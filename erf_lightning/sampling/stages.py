"""One scan on its way from voxels to features. Building the store and predicting both run this."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..anatomy.airless import Airless, airless_lung
from ..anatomy.lungs import Section
from ..anatomy.profile import Profile, lung_profile, lung_sections
from ..errors import ErfError
from ..scans.examined import step_mm
from ..scans.scan import Scan
from .networks import Networks
from .samplers import load_sampler
from .table import STAGES, Output, last_stage
from .window import windowed


class Shelf(Protocol):
    """Where one scan's stages are kept."""

    def get(self, stage: str) -> Output | None: ...

    def put(self, stage: str, output: Output) -> None: ...


class Sample(NamedTuple):
    images: np.ndarray  # uint8 (count, size, size)
    depths: np.ndarray  # from 0 at the head to 1 at the feet
    indices: np.ndarray | None = None  # of the slices, where the images are whole ones


class StagedScan:
    """What a sampler sees of a scan. Each stage is computed when it is first asked for.

    With a `shelf` that holds them all, `read` is never called.
    """

    def __init__(self, read: Callable[[], Scan], count: int, networks: Networks, shelf: Shelf | None = None) -> None:
        self.read, self.networks, self.recipe = read, networks, networks.recipe
        self._count, self._shelf, self._outputs = count, shelf, dict[str, Output]()

    @classmethod
    def of(cls, scan: Scan, networks: Networks) -> "StagedScan":
        return cls(lambda: scan, len(scan), networks)

    def __len__(self) -> int:
        return self._count

    def output(self, stage: str) -> Output:
        if stage not in self._outputs:
            output = self._shelf.get(stage) if self._shelf else None
            if output is None:
                output = STAGES[stage].compute(self)
                if self._shelf:
                    self._shelf.put(stage, output)
            self._outputs[stage] = output
        return self._outputs[stage]

    @property
    def images(self) -> np.ndarray:
        """Every slice, windowed: uint8 (slices, size, size), head first."""
        return self.output("slices").array

    @cached_property
    def embeddings(self) -> np.ndarray:
        """Unit-length float32 (slices, width), from the recipe's encoder."""
        return self.output("embeddings").array

    @property
    def profile(self) -> Profile:
        return Profile.from_array(self.output("lungs").array)

    @cached_property
    def sections(self) -> list[Section]:
        """The body and the lungs in each slice of the profile. They are not stored, so they need the scan's files."""
        return lung_sections(self.read())

    @cached_property
    def survey(self) -> tuple[Profile, Airless]:
        """The lungs with air and without. Like `sections`, it needs the scan's files."""
        if (whole := self.read()).hounsfield:
            profile, sections = self.profile, self.sections
        else:  # the stored profile's grey scale takes in the room, which must not move a pick
            profile = lung_profile(whole, sections := lung_sections(whole, body_only=True))
        return profile, airless_lung(profile, sections, step_mm(whole))

    def take(self, indices: Any) -> Sample:
        """The sample made of these whole slices, in anatomical order."""
        indices = np.unique(np.asarray(indices))
        if not len(indices) or indices.dtype.kind not in "iu" or indices[0] < 0 or indices[-1] >= len(self):
            raise ErfError(f"the sampler {self.recipe.sampler} must pick whole numbers from 0 to len(scan) - 1.")
        # Unless every slice is at hand, only the picked ones need windowing.
        at_hand = "slices" in self._outputs or (self._shelf and self.recipe.keeps_slices)
        images = self.images[indices] if at_hand else self.window(indices)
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
        images, depths, indices, _ = self.output("sample")
        return Sample(images, np.array(depths), None if indices is None else np.array(indices))

    @property
    def inputs(self) -> Output:
        """What the classifier takes: a frozen backbone's features, or else the images."""
        return self.output(last_stage(self.recipe))

    def window(self, indices: np.ndarray) -> np.ndarray:
        return windowed(self.read(), indices.tolist(), self.recipe.window, self.recipe.size)
