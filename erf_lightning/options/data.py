"""The options that choose scans and prepare them. Their docstrings are the commands' help."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..cohorts.demo import PATIENTS
from ..cohorts.known import KNOWN_COHORTS
from ..cohorts.table import Columns
from ..disk import digest, file_digest
from ..errors import ErfError
from ..models import WHOLE_SCAN_BACKBONES
from ..models.origin import find_backbone, model_folder
from ..sampling.networks import NetworkPlan
from ..sampling.recipe import RECIPES, Recipe
from ..store.store import Store


class Place(NamedTuple):
    """A folder of scans, with its store."""

    root: Path
    store: Store
    dataset: str  # empty for the user's own scans


def listed(value: Any) -> list[str]:
    """An option that takes one value or several."""
    return [str(each) for each in (value if isinstance(value, list) else [value]) if each not in (None, "")]


@dataclass
class CohortOptions:
    """Which scans.

    Args:
        dataset: A known cohort (ccii, lung-pet-ct-dx, demo or demo-findings), or a list of them.
        source: The folder of scans, or several, each a site. For a known cohort the default is DATA/<dataset>.
        labels: A CSV, TSV or xlsx table with the columns scan, label and, optionally, patient. With several
            folders, one table for all, or one for each.
        scan_column: The table's column of scan ids, if it has another name.
        label_column: The table's column of labels, if it has another name. Or a list of columns, one for each
            finding, that hold 1 and 0, yes and no, or true and false.
        patient_column: The table's column of patient ids, if it has another name.
        by: Columns of the label table by which the report splits its results.
        series: The DICOM series to take from each study: a number, a UID, or part of its description.
        classes: Keep only these classes.
        balance: Draw from each class as many scans as the smallest has.
        min_slices: Drop shorter scans. The default is 65 for the paper's cohorts, and otherwise 1.
        patients: How many phantom patients the demo cohort has.
        data: The folder that holds the known cohorts.
        cache: The folder that holds the stores.
        workers: Processes that read scans. The default suits the machine, and 0 uses none.
        scheduler: The address of a Dask scheduler, whose workers then build the cache.
        device: Where networks run: cpu, cuda, cuda:N or mps. The default is cuda if there is one.
    """

    dataset: str | list[str] | None = None
    source: str | list[str] | None = None
    labels: str | list[str] | None = None
    scan_column: str | None = None
    label_column: str | list[str] | None = None
    patient_column: str | None = None
    by: str | list[str] | None = None
    series: str | None = None
    classes: list[str] | None = None
    balance: bool = False
    min_slices: int | None = None
    patients: int = PATIENTS
    data: str = "data"
    cache: str = "cache"
    workers: int | None = None
    scheduler: str | None = None
    device: str | None = None

    @property
    def datasets(self) -> list[str]:
        names = listed(self.dataset)
        if unknown := [name for name in names if name not in KNOWN_COHORTS]:
            raise ErfError(
                f"--dataset takes {', '.join(KNOWN_COHORTS)}, not {unknown[0]}. For your own scans use --source."
            )
        return names

    @property
    def findings(self) -> list[str]:
        """Empty unless each scan has several labels."""
        if self.label_column or self.labels:
            return list(self.label_column) if isinstance(self.label_column, list) else []
        return list(KNOWN_COHORTS[self.datasets[0]].findings) if self.datasets else []

    @property
    def columns(self) -> Columns:
        label = self.label_column if isinstance(self.label_column, str) else None
        return Columns(self.scan_column, label, self.patient_column, tuple(self.findings), answers=not self.classes)

    @property
    def by_columns(self) -> list[str]:
        return listed(self.by)

    @property
    def tables(self) -> list[Path]:
        return list(map(Path, listed(self.labels)))

    @property
    def places(self) -> list[Place]:
        folders = list({os.path.abspath(folder): folder for folder in reversed(listed(self.source))}.values())[::-1]
        if self.datasets and folders and len(self.datasets + folders) > 2:
            raise ErfError("with --dataset, --source names one folder. For several datasets, put each under --data.")
        places = []
        for dataset in self.datasets or [""] * len(folders):
            resized = dataset and KNOWN_COHORTS[dataset].write and self.patients != PATIENTS
            name = f"{dataset}-{self.patients}" if resized else dataset
            root = Path(folders.pop(0) if folders else Path(self.data, name))
            name = name or f"scans-{digest(os.path.abspath(root))[:8]}"
            places.append(Place(root, Store.open(Path(self.cache), name), dataset))
        return places


@dataclass
class DataOptions(CohortOptions):
    """How each is prepared. Values left out come from the recipe.

    Args:
        recipe: paper or fast. The default is paper for the paper's cohorts, and otherwise fast.
        sampler: lesion, css, coreset, activeft, even, ess, sss, pi, li, si, full, or module:function.
        slices: How many slices the sampler picks.
        encoder: What embeds slices for css, coreset and activeft: medclip, swin-tiny or a timm model.
        encoder_weights: A file with the encoder's weights, in place of the download.
        neighbours: How CSS finds neighbours: exact or hnsw.
        backbone: What turns the picked slices into features: a timm name, or a Hugging Face id.
        backbone_weights: A file or a folder with the backbone's weights, in place of the download.
        frozen: Whether the backbone keeps its pretrained weights, so that its features can be cached.
        pretrained: False draws random weights, for timing without a download.
        size: The side of a slice, in pixels.
        window: [level, width], in Hounsfield units. With another than the lung window, the default fusion is pool.
        score: The uncertainty that refers scans: entropy, huq, discrepancy, slices or distance.
    """

    recipe: str | None = None
    sampler: str | None = None
    slices: int | None = None
    encoder: str | None = None
    encoder_weights: str | None = None
    neighbours: str | None = None
    backbone: str | None = None
    backbone_weights: str | None = None
    frozen: bool | None = None
    pretrained: bool | None = None
    size: int | None = None
    window: tuple[int, int] | None = None
    score: str | None = None

    def __post_init__(self) -> None:
        if self.backbone and not self.backbone_weights and model_folder(Path(self.backbone)):
            self.backbone, self.backbone_weights = None, self.backbone  # a checkpoint names no path

    @property
    def backbone_file(self) -> Path | None:
        return Path(self.backbone_weights).absolute() if self.backbone_weights else None

    @property
    def recipe_name(self) -> str:
        name = self.recipe or (KNOWN_COHORTS[self.datasets[0]].recipe if self.datasets else "fast")
        if name not in RECIPES:
            raise ErfError(f"--recipe takes {' or '.join(RECIPES)}, not {name}.")
        return name

    @property
    def own_sampler(self) -> str | None:
        return self.sampler if self.sampler and set(self.sampler) & set(":.") else None

    @property
    def networks(self) -> NetworkPlan:
        file = Path(self.encoder_weights).absolute() if self.encoder_weights else None
        return NetworkPlan(self.make_recipe(), file, device=self.device, backbone_file=self.backbone_file)

    def make_recipe(self) -> Recipe:
        base = RECIPES[self.recipe_name]
        values = {name: getattr(self, name, None) for name in vars(base)}
        if self.backbone_weights and (self.sampler == "full" or self.backbone in WHOLE_SCAN_BACKBONES):
            raise ErfError("Full CT has a network of its own, and takes no --backbone_weights. Leave them out.")
        if (self.backbone or self.backbone_weights) and self.sampler != "full":
            origin = find_backbone(self.backbone, self.backbone_file, self.pretrained is not False)
            values |= {"backbone": origin.name, "blueprint": origin.blueprint, "backbone_digest": origin.digest}
            values["supplied_weights"] = bool(self.backbone_weights)
        return base.changed(
            **values | {"encoder_digest": file_digest(Path(self.encoder_weights)) if self.encoder_weights else None}
        )
