"""Read a label table as people save one: CSV, TSV or xlsx. Every cell is text."""

import csv
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from charset_normalizer import from_bytes

from ..errors import ErfError, out_of_memory, some
from .answers import ANSWERS, label_of, names_a_finding

# Each role's usual headers, best first, without case, spaces or punctuation.
USUAL = {
    "scan": """scan scanid scanname folder file filename path case caseid id volumename
        accession accessionnumber accessionno seriesuid seriesinstanceuid studyuid studyinstanceuid""",
    "label": "label labels class diagnosis",
    "patient": """patient patientid subject subjectid mrn patientmrn medicalrecordnumber medicalrecordno
        patientnumber patientno patientnr patientnum patientcode patientidentifier patientkey idpatient
        pid patid patno patnr ptid subjid subjectnumber subjectno usubjid participant participantid personid
        hospitalnumber hospitalno nhsnumber nhsno chinumber uhid urnumber chartnumber chartno empi
        pseudonym pseudoid anonid patientenid patientennummer patientennr ipp numeropatient nhc
        paciente idpaciente pacienteid paziente idpaziente 患者id 患者编号 病人id 病历号 환자번호""",
}
HEADERS = {role: names.split() for role, names in USUAL.items()}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BLANK = {"", "n/a", "#n/a", "na", "nan", "null", "?"}
UNKNOWN = BLANK | {"unknown", "missing"}
HEADER_WITHIN = 50  # rows
MOST_BYTES = 100_000_000


@dataclass(frozen=True)
class Columns:
    """Headers that the user named in place of the usual ones."""

    scan: str | None = None
    label: str | None = None
    patient: str | None = None
    findings: tuple[str, ...] = ()  # in place of the label's
    answers: bool = False  # whether a label column that was named, and holds only yes and no, is a finding's

    def __post_init__(self) -> None:
        if wrong := [name for name in self.findings if not names_a_finding(name)]:
            raise ErfError(
                f"--label_column lists diseases, and {wrong[0] or 'a blank'} sounds like none. "
                "Leave it out or, if 1 there means a disease, rename it."
            )
        if len(set(map(normalised, self.findings))) < len(self.findings):
            raise ErfError("--label_column lists a finding twice. Give each once.")


class LabelRow(NamedTuple):
    number: int  # as a spreadsheet shows it
    scan: str
    label: str  # empty where none is given
    patient: str
    columns: dict[str, str]  # every cell, by its header
    settled: tuple[str, ...]  # the headers that need not be asked whether they name the patient; the scans' is first
    findings: dict[str, bool]  # those that are known


def normalised(text: str) -> str:
    """The form in which ids and labels are compared. pandas writes 7 as 7.0 once its column has a blank."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFKC", text).casefold().strip())


def bare(text: str) -> str:
    """The form in which headers are compared."""
    return re.sub(r"[\W_]", "", normalised(text))


def read_table(path: Path, columns: Columns) -> list[LabelRow]:
    if not path.is_file():
        raise ErfError(f"{path} is not a file. Give a CSV, TSV or xlsx table to --labels.")
    if path.stat().st_size > MOST_BYTES:
        raise ErfError(f"{path} is above the limit of 100 MB for a label table. Keep only the columns needed.")
    seen: list[str] = []
    for lines in _parsings(path):
        for place, cells in enumerate(lines[:HEADER_WITHIN]):
            if roles := _roles(cells, columns):
                return _as_finding(list(_rows(path, lines, place, roles, columns)), columns)
            seen = max(seen, [cell for cell in cells if cell], key=len)
    wanted = [
        columns.scan or "scan",
        *(columns.findings or [columns.label or "label"]),
        *filter(None, [columns.patient]),
    ]
    raise ErfError(
        f"{path} has no header row with the columns {', '.join(wanted)} (found: {some(seen, 8) or 'nothing'}). "
        "Name its columns with --scan_column, --label_column and --patient_column. A column for each finding is "
        "--label_column '[nodule, effusion]'."
    )


def _parsings(path: Path) -> Iterator[list[list[str]]]:
    """The ways to read the file as rows of cells: one for each sheet, or for each separator."""
    data = path.read_bytes()
    if data.startswith(b"PK\3\4"):
        yield from _sheets(path)
        return
    text = from_bytes(data, cp_isolation=ENCODINGS, threshold=1).best()
    if text is None or data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ErfError(f"{path} is neither text nor xlsx. Save it as xlsx or as CSV UTF-8.")
    for separator in ",;\t|":
        reader = csv.reader(StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True)
        try:
            yield [[_tidy(cell) for cell in cells] for cells in reader]
        except csv.Error as error:
            raise ErfError(f"{path}, line {reader.line_num}: {error}. Look for an unclosed quote.") from error


def _sheets(path: Path) -> list[list[list[str]]]:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MOST_BYTES:
                raise ErfError(f"{path} is above the limit of 100 MB, unpacked. Save the labels alone, or as CSV.")
            # A sheet's own size counts cells that are only formatted, to the last of a million rows.
            sizes = [_filled(sheet) for sheet in load_workbook(file, read_only=True, data_only=True).worksheets]
            sheets = load_workbook(file, data_only=True).worksheets
    except Exception as error:
        if isinstance(error, ErfError) or out_of_memory(error):
            raise
        raise ErfError(f"{path} is not a readable xlsx workbook. Save it again as xlsx or CSV.") from error
    return [_cells(sheet, *size) for sheet, size in zip(sheets, sizes, strict=True) if sheet.sheet_state == "visible"]


def _filled(sheet: Any) -> tuple[int, int]:
    """The last row and column that hold a value."""
    sheet.reset_dimensions()
    last_row = last_column = 1
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if places := [place for place, value in enumerate(values, 1) if value is not None]:
            last_row, last_column = number, max(last_column, places[-1])
    return last_row, last_column


def _cells(sheet: Any, rows: int, columns: int) -> list[list[str]]:
    """A cell that is merged downwards, as a patient's often is over their scans, counts for each of its rows."""
    lines = [[_shown(cell) for cell in row] for row in sheet.iter_rows(max_row=rows, max_col=columns)]
    for merged in sheet.merged_cells.ranges:
        if merged.min_col == merged.max_col <= columns:
            for cells in lines[merged.min_row : merged.max_row]:
                cells[merged.min_col - 1] = lines[merged.min_row - 1][merged.min_col - 1]
    return lines


def _shown(cell: Any) -> str:
    """A cell as Excel shows it: the number 7 in the format 000 is the id 007."""
    if isinstance(cell.value, int | float) and not isinstance(cell.value, bool) and cell.value % 1 == 0:
        return f"{int(cell.value):0{len(cell.number_format) if set(cell.number_format) == {'0'} else 1}}"
    return "" if cell.value is None else _tidy(str(cell.value))


def _tidy(cell: str) -> str:
    """Without invisible characters, outer spaces, or the ="007" and '007 that keep zeros in Excel."""
    cell = re.sub(
        r"[^\S\r\n]+", " ", re.sub("[\u200b\u200e\u200f\u2060\ufeff\x1a\0]", "", unicodedata.normalize("NFC", cell))
    ).strip()
    return re.sub(r'^="(.*)"$|^\'(\d+)$', r"\1\2", cell)


def _roles(cells: list[str], columns: Columns) -> dict[str, list[int]]:
    """Where each role's columns are, if these cells are the header."""
    headers, roles = [bare(cell) for cell in cells], {}
    for role, usual in HEADERS.items():
        named = getattr(columns, role)
        if present := [name for name in ([bare(named)] if named else usual) if name in headers]:
            roles[role] = [place for place, header in enumerate(headers) if header == present[0]]
        elif named:
            return {}
    if "patient" in roles:
        roles.setdefault("scan", roles["patient"])
    if columns.findings:
        roles.pop("label", None)
    for name in columns.findings:
        exact = [place for place, cell in enumerate(cells) if normalised(cell) == normalised(name)]
        roles[f"finding {name}"] = exact or [place for place, header in enumerate(headers) if header == bare(name)]
    return roles if "scan" in roles and (columns.findings or "label" in roles) and all(roles.values()) else {}


def _as_finding(rows: list[LabelRow], columns: Columns) -> list[LabelRow]:
    name, cells = columns.label or "", [normalised(row.label) for row in rows]
    if not (columns.answers and names_a_finding(name, plainly=True) and set(cells) <= ANSWERS.keys() | UNKNOWN):
        return rows
    known = ({name: ANSWERS[cell]} if cell in ANSWERS else {} for cell in cells)
    return [row._replace(label=label_of(own), findings=own) for row, own in zip(rows, known, strict=True)]


def _findings(cells: dict[str, str], place: str) -> dict[str, bool]:
    texts = {name: normalised(cell.rstrip(".")) for name, cell in cells.items()}
    if odd := [name for name, text in texts.items() if text not in ANSWERS and text not in UNKNOWN]:
        raise ErfError(
            f"{place}: the column {odd[0]} holds {cells[odd[0]][:40]}. A finding's cells hold 1 and 0, yes and no, "
            "or true and false, and are blank where it is unknown."
        )
    return {name: ANSWERS[text] for name, text in texts.items() if text in ANSWERS}


def _rows(
    path: Path, lines: list[list[str]], top: int, roles: dict[str, list[int]], columns: Columns
) -> Iterator[LabelRow]:
    header = lines[top]
    settled = (*(header[roles[role][0]] for role in HEADERS if role in roles), *(header if columns.patient else ()))
    if twice := [header[places[0]] for places in roles.values() if len(places) > 1]:
        raise ErfError(f"{path} has two columns called {twice[0]}. Rename one.")
    for number, cells in enumerate(lines[top + 1 :], top + 2):
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise ErfError(f"{path}, row {number}, has more cells than the header. Quote values that hold a separator.")
        cells = cells + [""] * len(header)
        scan, label, patient = (cells[roles[role][0]] if role in roles else "" for role in HEADERS)
        if "\n" in scan + label + patient:
            raise ErfError(f"{path}, row {number}, has a line break in an id or label. Look for an unclosed quote.")
        rest = {name: cells[place] for place, name in enumerate(header) if name}
        if re.fullmatch(r"\d[.,]\d+E\+\d+", patient):
            raise ErfError(f"{path}, row {number}: a spreadsheet has cut the id {patient} short. Save ids as text.")
        label = "" if normalised(label.rstrip(".")) in BLANK else label.rstrip(".")
        patient = "" if normalised(patient.strip("-")) in BLANK | {"unknown", "none", "missing"} else patient.strip("-")
        found = _findings(
            {name: cells[roles[f"finding {name}"][0]] for name in columns.findings}, f"{path}, row {number}"
        )
        yield LabelRow(number, scan, label or label_of(found), patient, rest, settled, found)
