"""`erf pick`."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from ..access import as_private_as
from ..anatomy.chest import judge_chest
from ..anatomy.coronal import coronal_view
from ..errors import ErfError, ScanError
from ..reader import open_source
from ..sampling.networks import NetworkPlan
from ..sampling.recipe import RECIPES
from ..sampling.stages import StagedScan
from ..scans.find import find_scans
from ..scans.names import relative_to
from ..scans.scan import Scan
from ..scans.source import Source
from ..workers import Workers
from .arguments import add_device, scans_parser
from .main import UNSCORED

MOST_DRAWN = 200  # slices in one figure
CORONAL_PIXELS = 440


def pick(argv: list[str], **about: str) -> int:
    parser = scans_parser(**about)
    parser.add_argument("--slices", type=int, default=8, help="how many to pick (default: 8)")
    parser.add_argument(
        "--sampler", help="lesion (the default), css, coreset, activeft, even, ess, sss or module:function"
    )
    parser.add_argument(
        "--encoder", help="for css, coreset and activeft: medclip (the default), swin-tiny or a timm model"
    )
    parser.add_argument(
        "--encoder_weights", type=Path, metavar="FILE", help="the encoder's weights, in place of the download"
    )
    parser.add_argument("--json", action="store_true", help="print one object for each scan")
    parser.add_argument("--figure", type=Path, metavar="FILE", help="draw the picks to a PNG, JPEG, PDF or SVG file")
    add_device(parser)
    args = parser.parse(argv)
    recipe = RECIPES["fast"].changed(sampler=args.sampler, slices=args.slices, encoder=args.encoder)
    if args.figure and args.figure.suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf", ".svg"):
        raise ErfError("--figure takes a file that ends in .png, .jpg, .pdf or .svg.")
    sources = find_scans(args.scans, args.series, workers=Workers(args.workers), keep=True)
    if args.figure and (len(sources) * max(8, args.slices) > MOST_DRAWN or recipe.sampler == "full"):
        raise ErfError(f"a figure holds at most {MOST_DRAWN} slices. Give fewer scans or --slices.")

    workers = Workers(0 if len(sources) == 1 else args.workers)  # one scan is quicker here than in a process of its own
    with NetworkPlan(recipe, args.encoder_weights, device=args.device).shared_with(workers) as plan:
        results = dict(workers.run(partial(_pick, plan, bool(args.figure)), sources, "Picking slices"))
    drawn: list[Any] = []
    for source in sources:
        result = results[source]
        row, picture = (
            ({"slices": None, "picks": [], "reason": str(result)}, None) if isinstance(result, ScanError) else result
        )
        drawn += [(source.name, row["picks"], *picture)] if picture else []
        if row["reason"]:
            print(f"{'warning' if row['picks'] else 'error'}: {source.name}: {row['reason']}", file=sys.stderr)
        if args.json:
            print(json.dumps({"scan": source.name} | row))
        elif row["picks"]:
            print(f"{source.name}: {' '.join(map(str, row['picks']))} of {row['slices']} slices")
    if drawn:
        from ..reports.picks import Picked, draw_picks

        shorten = relative_to(args.scans)
        with as_private_as(map(Path, args.scans), [args.figure]):
            draw_picks([Picked(shorten(name), *rest) for name, *rest in drawn], args.figure)
    return UNSCORED if any(isinstance(result, ScanError) for result in results.values()) else 0


def _pick(networks: NetworkPlan, draw: bool, source: Source) -> tuple[dict[str, Any], tuple[Any, ...] | None]:
    with open_source(source) as scan:
        return _picked(networks, draw, scan)


def _picked(networks: NetworkPlan, draw: bool, scan: Scan) -> tuple[dict[str, Any], tuple[Any, ...] | None]:
    recipe = networks.recipe
    stages = StagedScan.of(scan, networks.load())
    if stages.sample.indices is None:
        raise ErfError(
            f"{recipe.sampler} blends slices into new images, so it has none to pick. Choose another --sampler."
        )
    reason = judge_chest(scan, stages.profile).reason
    if recipe.sampler == "lesion" and not stages.profile.lung.any():
        reason = "no lungs were found in it, so the picks are evenly spaced."
    row = {"slices": len(stages), "picks": stages.sample.indices.tolist(), "reason": reason, "notes": scan.notes}
    if not draw:
        return row, None
    return row, (stages.sample.images, coronal_view(scan, CORONAL_PIXELS), len(scan), bool(scan.spacing))
