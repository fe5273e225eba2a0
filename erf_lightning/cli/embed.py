"""`erf embed`."""

import sys
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..access import as_private_as
from ..anatomy.chest import judge_chest
from ..anatomy.likeness import sketch
from ..cohorts.cohort import Case
from ..cohorts.labelled import class_folders, join_table, unlabelled
from ..cohorts.patients import copy_sets, identify, with_copies
from ..disk import drafting
from ..errors import ErfError, ScanError, some
from ..options.data import DataOptions
from ..reader import open_source
from ..sampling.networks import NetworkPlan
from ..sampling.stages import StagedScan
from ..scans.examined import examined_slices
from ..scans.find import find_scans
from ..scans.source import Source
from ..screening.policy import remark_on
from ..workers import Workers
from .arguments import add_device, add_labels, label_rows, scans_parser
from .main import UNSCORED

RECIPE = {
    "backbone": "a timm name or a Hugging Face id (default: MobileNetV3, read by the built-in detector)",
    "backbone_weights": "a file or a folder with the backbone's weights, in place of the download",
    "sampler": "lesion (the default), any other of `erf cv` but full, or module:function",
    "encoder": "for css, coreset and activeft: medclip (the default), swin-tiny or a timm model",
    "encoder_weights": "a file with the encoder's weights, in place of the download",
}


class Embedded(NamedTuple):
    vector: np.ndarray
    digest: str
    sketch: str


def embed(argv: list[str], **about: str) -> int:
    parser = scans_parser(**about)
    parser.epilog = f"The exit status is 0 if every scan has a vector, {UNSCORED} if some have none, and 1 on an error."
    parser.add_argument("--out", type=Path, default="features.npz", metavar="FILE", help="default: features.npz")
    add_labels(parser)
    for name, text in RECIPE.items():
        parser.add_argument(f"--{name}", help=text)
    parser.add_argument("--slices", type=int, help="how many the sampler picks (default: 8)")
    add_device(parser)
    args = parser.parse(argv)
    _check_out(args.out)
    networks = DataOptions(**{name: getattr(args, name) for name in (*RECIPE, "slices", "device")}).networks
    if not networks.recipe.frozen:
        raise ErfError("the sampler full has no pretrained network to embed with. Choose another --sampler.")
    if (args.encoder or args.encoder_weights) and not networks.recipe.encoder:
        raise ErfError(f"the sampler {networks.recipe.sampler} uses no encoder. For other features, give --backbone.")
    (table, findings), roots, workers = label_rows(args), list(map(Path, args.scans)), Workers(args.workers)
    sources = find_scans(roots, args.series, workers=workers, keep=True)
    cohort = None if table is None else join_table(sources, table, roots)
    if cohort and not cohort.cases:
        raise ErfError(f"no row of {args.labels} labels any of these scans. `erf check` says why.")
    if cohort is None and len(roots) == 1:
        with suppress(ErfError):
            cohort = class_folders(sources, roots[0])
    if cohort and cohort.excluded:
        print(
            f"note: {some(item.name for item in cohort.excluded)} joined no label. `erf check` says why.",
            file=sys.stderr,
        )

    with networks.shared_with(workers) as plan:
        results = {source.name: own for source, own in workers.run(partial(_embed, plan), sources, "Embedding scans")}
    done = {source.name: own for source in sources if isinstance(own := results[source.name], Embedded)}
    left = {source.name: str(results[source.name]) for source in sources if source.name not in done}
    for name, reason in left.items():
        print(f"left out: {name}: {reason}", file=sys.stderr)
    if not done:
        raise ErfError("no scan could be embedded, for the reasons above.")
    arrays = {"scan": np.array(list(done)), "features": np.stack([own.vector for own in done.values()])}
    arrays |= {"left_out": np.array(list(left), str), "reason": np.array(list(left.values()), str)}
    cases = {case.source.name: case for case in [*unlabelled(sources).cases, *(cohort.cases if cohort else [])]}
    arrays |= _known([cases[name] for name in done], list(done.values()), findings)
    with as_private_as([*roots, *filter(None, [args.labels])], [args.out]), drafting(args.out) as draft:
        np.savez(buffer := BytesIO(), allow_pickle=False, **arrays)
        draft.write_bytes(buffer.getbuffer())
    print("{} holds {} x {} features.".format(args.out, *arrays["features"].shape))
    return UNSCORED if left else 0


def _check_out(path: Path) -> None:
    """Before the long part. An earlier file of `erf embed` is replaced, and no other."""
    if path.suffix != ".npz" or path.is_dir():
        raise ErfError("--out takes a file that ends in .npz.")
    if path.exists():
        with suppress(Exception), np.load(path) as earlier:
            if {"scan", "features", "left_out"} <= set(earlier):
                return
        raise ErfError(f"{path} exists, and `erf embed` did not write it. Give another --out.")


def _embed(networks: NetworkPlan, source: Source) -> Embedded:
    from ..models.summary import summary

    with open_source(source) as scan:
        stages = StagedScan.of(scan, networks.load())
        if not (verdict := judge_chest(scan, stages.profile)).scored:
            raise ScanError(remark_on(verdict))
        vector = summary(stages.inputs.array, networks.recipe.fits_detector)
        return Embedded(vector, scan.digest(examined_slices(scan)), sketch(scan))


def _known(cases: list[Case], embedded: list[Embedded], findings: list[str]) -> dict[str, np.ndarray]:
    """Labels, and patients as the folds of `erf cv` would group them."""
    copies = copy_sets([own.digest for own in embedded], [own.sketch for own in embedded])
    cases, arrays = with_copies(identify(cases), copies), {}
    if findings:
        arrays["finding"] = np.array(findings)
        arrays["label"] = np.array([[case.findings.get(name, np.nan) for name in findings] for case in cases], float)
    elif any(case.label for case in cases):
        arrays["label"] = np.array([case.label for case in cases])
    patients = [case.patient for case in cases]
    if arrays or len(set(patients)) < len(cases) or not all(case.assumed for case in cases):
        arrays["patient"] = np.array(patients)
    return arrays
