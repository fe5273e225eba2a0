"""The one table of stages. The store keeps what it lists, and prediction computes the same without keeping it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..anatomy.crop import cropper
from ..anatomy.lungs import lung_masks
from ..anatomy.profile import lung_profile
from ..scans.scan import Scan
from ..workers import threaded
from .recipe import Recipe
from .samplers import SAMPLERS

if TYPE_CHECKING:
    from .stages import StagedScan

PROFILE_WEIGHT = 8  # copies of each measure, so that the L2 penalty weighs it as so many features
BACKBONE = ("backbone", "backbone_digest")


class Output(NamedTuple):
    """What a stage gives. From `sample` on, the array has a row for each of the sample's images."""

    array: np.ndarray
    depths: list[float] | None = None  # of those images, from 0 at the head to 1 at the feet
    indices: list[int] | None = None  # of their slices, where they are whole ones
    boxes: list[list[float]] | None = None  # where in those images the rows lie, if they are of crops

    @property
    def attributes(self) -> dict[str, Any]:
        """What the store keeps beside the array."""
        values = {} if self.depths is None else {"depths": self.depths, "indices": self.indices}
        return values | ({"boxes": self.boxes} if self.boxes else {})


class Stage(NamedTuple):
    compute: Callable[[StagedScan], Output]
    inputs: tuple[str, ...]  # the stages that it may ask for
    settings: tuple[str, ...]  # the fields of the recipe that it reads itself
    revision: int  # raise it whenever `compute` would answer otherwise
    needs: str = ""  # a field of the recipe, without which the stage is left out
    network: str = ""  # the fixed network that it runs, whose weights a checkpoint then keeps


def slices(scan: StagedScan) -> Output:
    return Output(scan.window(np.arange(len(scan))))


def lungs(scan: StagedScan) -> Output:
    return Output(np.array(lung_profile(scan.read(), scan.sections), np.float32))


def embeddings(scan: StagedScan) -> Output:
    return Output(scan.networks.run("encoder", scan.images))


def sample(scan: StagedScan) -> Output:
    images, depths, indices = scan.chosen
    return Output(images, np.asarray(depths, float).tolist(), None if indices is None else indices.tolist())


def features(scan: StagedScan) -> Output:
    images, profile = scan.sample.images, scan.profile
    seen = scan.networks.run("backbone", images, lung_masks(images))
    # A slice alone cannot tell a nodule from a vessel. The profile has seen the slices around it.
    places = scan.sample.depths * (len(scan) - 1)
    measured = np.log1p([np.interp(places, profile.slices, v / 100) for v in (profile.opacity, profile.nodule)])
    return scan.output("sample")._replace(
        array=np.hstack([seen, np.tile(measured.T, PROFILE_WEIGHT)], dtype=np.float32)
    )


def without_measures(inputs: Output, recipe: Recipe) -> Output:
    """`lesion` picks where the profile's measures peak, so a comparison of samplers leaves them out."""
    return inputs._replace(array=inputs.array[:, : -2 * PROFILE_WEIGHT]) if recipe.pooled else inputs


def patches(scan: StagedScan) -> Output:
    images, _, indices = scan.sample
    source, places = (Scan(images), range(len(images))) if indices is None else (scan.read(), indices.tolist())
    crops = threaded(cropper(source, scan.recipe.crop_shape), places)
    seen = scan.networks.run("backbone", np.stack([c.image for c in crops]), np.stack([c.chest for c in crops]))
    return scan.output("sample")._replace(array=seen, boxes=[crop.box for crop in crops])


STAGES = {
    "slices": Stage(slices, (), ("window", "size"), revision=1, needs="keeps_slices"),
    "lungs": Stage(lungs, (), (), revision=1),
    "embeddings": Stage(
        embeddings,
        ("slices",),
        ("encoder", "encoder_digest", "pretrained"),
        revision=1,
        needs="encoder",
        network="encoder",
    ),
    "sample": Stage(sample, ("slices", "lungs", "embeddings"), ("sampler", "slices", "neighbours"), revision=1),
    "features": Stage(features, ("sample", "lungs"), BACKBONE, revision=1, needs="pooled", network="backbone"),
    "patches": Stage(patches, ("sample",), BACKBONE, revision=1, needs="patches", network="backbone"),
}


def stages_of(recipe: Recipe) -> list[str]:
    return [name for name, stage in STAGES.items() if not stage.needs or getattr(recipe, stage.needs)]


def last_stage(recipe: Recipe) -> str:
    """The one that the classifier takes."""
    return next(name for name in ("patches", "features", "sample") if name in stages_of(recipe))


def ancestry(name: str) -> list[str]:
    """A stage, after all that it rests on."""
    return list(dict.fromkeys([*(above for parent in STAGES[name].inputs for above in ancestry(parent)), name]))


def follows_sampler(stage: str) -> bool:
    return "sample" in ancestry(stage)


def revisions(name: str, recipe: Recipe) -> dict[str, int]:
    """Of the stages that this one rests on. First revisions are left out, as they were before stages had any."""
    used = [each for each in ancestry(name) if each in ("slices", *stages_of(recipe))]  # picks are windowed as they are
    numbers = {each: STAGES[each].revision for each in used}
    if "sample" in used and not recipe.own_sampler:
        numbers["sampler"] = SAMPLERS[recipe.sampler].revision
    return {each: number for each, number in numbers.items() if number > 1}


def settings(name: str, recipe: Recipe) -> dict[str, Any]:
    """All that decides a stage's value, but for the scan. It names the stage in the store."""
    values = {field: getattr(recipe, field) for each in ancestry(name) for field in STAGES[each].settings}
    if not recipe.backbone_digest:  # version 1 had none, and its stages keep their names
        values.pop("backbone_digest", None)
    return values | {f"{each}_revision": number for each, number in revisions(name, recipe).items()}
