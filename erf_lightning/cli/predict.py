"""`erf predict`."""

import os
from operator import attrgetter, itemgetter
from pathlib import Path

from ..access import as_private_as
from ..devices import resolve_device
from ..disk import file_digest
from ..errors import ErfError, some
from ..grouping import grouped
from ..models import BUILT_IN_DETECTOR
from ..reports.exports import EXPORTERS
from ..reports.worklist import write_worklist
from ..runs import STATE, claim_folder, results_in
from ..screening.exporting import Export
from ..screening.plan import ScreenerPlan
from ..screening.policy import NOT_SCORED
from ..screening.worklist import WorklistRow, holds_decisions, update_worklist
from ..wording import decimal
from ..workers import Workers
from .arguments import add_device, scans_parser
from .main import UNSCORED

MOST_SHOWN = 30
UNREAD = Export(problem="it could not be read.")


def predict(argv: list[str], **about: str) -> int:
    parser = scans_parser(**about)
    parser.epilog = (
        f"The exit status is 0 if every scan given was scored, {UNSCORED} if some were not, and 1 on an error."
    )
    parser.add_argument(
        "--ckpt",
        type=Path,
        help="the best.ckpt of `erf cv` or `erf fit`; without it, the built-in detector ranks the scans",
    )
    parser.add_argument("--out", type=Path, default="worklist", help="the worklist's folder (default: worklist)")
    parser.add_argument(
        "--export",
        action="append",
        choices=EXPORTERS,
        default=[],
        help="also write results for a PACS (dicom) or for 3D Slicer and ITK-SNAP (nifti), in a folder of that name "
        "in --out; give it twice for both. The DICOM files carry the patient's identity",
    )
    parser.add_argument("--sampler", help="the import path of your own sampler, if the model was trained with one")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers then do the scoring")
    add_device(parser)
    args = parser.parse(argv)
    if args.ckpt and not args.ckpt.is_file():
        raise ErfError(f"{args.ckpt} is not a file. Give the best.ckpt of `erf cv` or `erf fit`.")
    if not args.ckpt and holds_decisions(args.out / STATE):
        raise ErfError(f"{args.out} holds a model's decisions, which would be lost. Give its --ckpt, or another --out.")
    if not any(map(os.path.exists, args.scans)):
        raise ErfError(f"{args.scans[0]} does not exist. Check the path.")
    if not args.scheduler:
        resolve_device(args.device)
    model = ScreenerPlan(
        args.ckpt and args.ckpt.absolute(), file_digest(args.ckpt or BUILT_IN_DETECTOR), args.sampler, args.device
    )
    # The rows that are kept may be of scans more private than today's.
    private = as_private_as([*map(Path, args.scans), args.out / STATE / "run.json"], [args.out], results_in(args.out))
    with private, claim_folder(args.out, {"command": "predict"}) as state:
        workers = Workers(args.workers, args.scheduler)
        exporters = {kind: EXPORTERS[kind] for kind in args.export}
        worklist = update_worklist(state, model, args.scans, args.series, workers, exporters)
        counts = write_worklist(worklist, model, args.out)
    for warning in worklist.model.warnings:
        print(f"WARNING: {warning}")
    rows = sorted((row for row in worklist.rows if row.present), key=attrgetter("name" if args.ckpt else "rank"))
    unscored = [row for row in rows if row.decision == NOT_SCORED]
    for row in rows if len(rows) <= MOST_SHOWN else unscored[:MOST_SHOWN]:
        chance = (
            "" if row.decision == NOT_SCORED else f" ({'disease' if args.ckpt else 'opacity'} {decimal(row.suspicion)})"
        )
        print(f"{row.name}: {row.decision}{chance}. {row.load().result.reason}".rstrip())
    print(
        f"{len(rows)} scans, {worklist.fresh} read in this run: {counts['flagged']} flagged, "
        f"{counts['review']} for review, {counts['unscored']} not scored, {counts['cleared']} cleared."
    )
    if left := len(worklist.rows) - len(rows):
        print(f"No longer in the inbox, and listed last: {left}.")
    if not args.ckpt:
        print("`erf cv` trains a model that can flag and clear.")
    for kind in exporters:
        _print_exports(kind, rows, args.out)
    print(f"Worklist: {args.out / 'report.html'}")
    return UNSCORED if unscored else 0


def _print_exports(kind: str, rows: list[WorklistRow], out: Path) -> None:
    problems = grouped(
        [(row.name, export.problem) for row in rows if not (export := row.load().exports.get(kind, UNREAD)).name],
        itemgetter(1),
    )
    print(f"Exported to {out / kind}: {len(rows) - sum(map(len, problems))} of {len(rows)} scans.")
    for same in problems:
        print(f"  Not {some(name for name, _ in same)}: {same[0][1]}")
