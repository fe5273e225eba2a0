import csv
from io import StringIO
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from erf_lightning import ErfError
from erf_lightning.cohorts.table import Columns, read_table

ROWS = [("007", "Müller, J", "Lungenentzündung"), ("7", "p2", "normal"), ("1e3", "p3", "normal")]


def read(path, **columns):
    return [(row.scan, row.patient, row.label) for row in read_table(Path(path), Columns(**columns))]


@given(
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.lists(st.sampled_from([[], ["", "", ""], ["Cohort of 2024; labels, final"]]), max_size=3),
    st.sampled_from(["{}", " {} ", "\u00a0{}"]),
)
def test_every_ordinary_spelling_reads_the_same(separator, encoding, ending, case, above, padding):
    text = StringIO()
    body = [[padding.format(cell) for cell in row] for row in ROWS]
    header = [case(name) for name in ("scan", "patient id", "label")]
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(
        [*above, header, body[0], [], *body[1:], ["", "", ""]]
    )
    Path("labels.csv").write_bytes(text.getvalue().encode(encoding))
    assert read("labels.csv") == ROWS


def test_xlsx_ids_are_read_as_excel_shows_them():
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["Our cohort"], [], ["Scan", "Label"], [7, 1], [7.0, 0], ["0012", "x"]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save("labels.xlsx")
    assert read("labels.xlsx") == [("007", "", "1"), ("7", "", "0"), ("0012", "", "x")]


def test_stray_marks_make_no_new_class():
    Path("t.csv").write_text("scan,label\n1,é\n2,e\u0301\n3,é.\n4,é\0\n5,N/A\n", encoding="utf-8")
    assert [label for _, _, label in read("t.csv")] == ["é", "é", "é", "é", ""]


def test_columns_can_be_named():
    Path("t.csv").write_text("Nr;Befund;label\n1;a;b\n")
    assert read("t.csv", scan="nr", label="Befund") == [("1", "", "a")]
    with pytest.raises(ErfError, match=r"found: Nr, Befund, label.*--scan_column"):
        read("t.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("scan,label,label\n1,a,b\n", "two columns"),
        ("scan,label\n1,a,b\n", "row 2"),
        ('scan,label\n1,"a\n2,b\n', "unclosed quote"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(text, cause):
    Path("t.csv").write_text(text)
    with pytest.raises(ErfError, match=cause):
        read("t.csv")
