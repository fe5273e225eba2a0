"""What the commands that take scans have in common."""

from argparse import Namespace
from pathlib import Path

from ..cohorts.table import Columns, LabelRow, read_table
from ..devices import DEVICES
from ..errors import ErfError
from .main import Parser
from .repeats import check_repeats, items_of


class ScansParser(Parser):
    def parse(self, argv: list[str]) -> Namespace:
        check_repeats(argv)
        return self.parse_intermixed_args(argv)


def scans_parser(prog: str, description: str) -> ScansParser:
    parser = ScansParser(prog, description=description)
    parser.add_argument("scans", nargs="+", metavar="SCANS", help="scans, or folders or zips that hold them")
    parser.add_argument("--series", help="the DICOM series to take: a number, a UID, or part of its description")
    parser.add_argument("--workers", type=count, help="processes that read scans (default: as suits the machine)")
    return parser


def add_labels(parser: Parser) -> None:
    parser.add_argument("--labels", type=Path, metavar="FILE", help="a CSV, TSV or xlsx table: scan, label, [patient]")
    for role in ("scan", "patient"):
        parser.add_argument(
            f"--{role}_column", metavar="NAME", help=f"the table's {role} column, if it has another name"
        )
    parser.add_argument(
        "--label_column",
        action="append",
        metavar="NAME",
        help="the table's label column, if it has another name; or '[a, b]' for a column for each finding",
    )


def label_rows(args: Namespace) -> tuple[list[LabelRow] | None, list[str]]:
    """The table of `add_labels`, and the findings if it has a column for each."""
    given = args.label_column or []
    if not args.labels:
        if given or args.scan_column or args.patient_column:
            raise ErfError("a column was named, and no table. Add --labels FILE.")
        return None, []
    names = [name for value in given for name in items_of(value)]
    label, findings = (names[0], []) if len(names) == 1 and names == given else (None, names)
    columns = Columns(args.scan_column, label, args.patient_column, tuple(findings), answers=True)
    return read_table(args.labels, columns), findings


def count(text: str) -> int:
    if (value := int(text)) < 0:
        raise ValueError(text)
    return value


def add_device(parser: Parser) -> None:
    parser.add_argument("--device", help=f"where networks run: {DEVICES} (default: cuda if there is one)")
