"""What the commands that take scans have in common."""

from argparse import Namespace

from ..devices import DEVICES
from .main import Parser
from .repeats import check_repeats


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


def count(text: str) -> int:
    if (value := int(text)) < 0:
        raise ValueError(text)
    return value


def add_device(parser: Parser) -> None:
    parser.add_argument("--device", help=f"where networks run: {DEVICES} (default: cuda if there is one)")
