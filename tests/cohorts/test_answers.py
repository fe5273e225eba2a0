from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from erf_lightning import ErfError
from erf_lightning.cohorts.table import Columns, read_table

SPELLINGS = {
    True: ["1", "1.0", "yes", "Yes ", "Y", "TRUE", "true."],
    False: ["0", "0.0", "no", "NO", "n", "False"],
    None: ["", " ", "NA", "n/a", "nan", "?", "unknown"],
}
CELLS = st.sampled_from([(value, text) for value, texts in SPELLINGS.items() for text in texts])


def read(text, **columns):
    Path("labels.csv").write_text(text)
    return read_table(Path("labels.csv"), Columns(**columns))


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_a_cell_is_present_absent_or_unknown_however_it_is_typed(rows, separator):
    lines = [["scan", "Pleural Effusion", "label", "nodule"]]
    lines += [[f"s{number}", first[1], "x", second[1]] for number, (first, second) in enumerate(rows)]
    text = "\n".join(map(separator.join, lines))
    expected = [{"pleural_effusion": first[0], "nodule": second[0]} for first, second in rows]
    found = read(text, findings=("pleural_effusion", "nodule"))
    assert [row.findings for row in found] == [{k: v for k, v in row.items() if v is not None} for row in expected]
    alone = read(text, label="nodule", answers=True)
    assert [row.label for row in alone] == [{True: "nodule", False: "no nodule", None: ""}[b[0]] for _, b in rows]


def test_a_workbooks_booleans_and_numbers():
    book = Workbook()
    for cells in (["scan", "a", "b"], ["s1", True, 0], ["s2", None, 1.0]):
        book.active.append(cells)
    book.save("labels.xlsx")
    rows = read_table(Path("labels.xlsx"), Columns(findings=("a", "b")))
    assert [row.findings for row in rows] == [{"a": True, "b": False}, {"b": True}]


@pytest.mark.parametrize(
    ("text", "findings", "message"),
    [
        ("scan,a,b\ns,1,-1", ("a", "b"), "row 2: the column b holds -1"),
        ("scan,a,b\ns,mild,1", ("a", "b"), "the column a holds mild"),
        ("scan,a,b\ns,1,0", ("a", "c"), "columns scan, a, c"),
        ("scan,a,b,b\ns,1,0,1", ("a", "b"), "two columns called b"),
        ("scan,a\ns,1", ("a", "A"), "twice"),
        ("scan,a,No Finding\ns,1,0", ("a", "No Finding"), "No Finding sounds like none"),
        ("scan,a,cleared\ns,1,0", ("a", "cleared"), "cleared sounds like none"),
        ("scan,a,NormalCT\ns,1,0", ("a", "NormalCT"), "sounds like none"),
    ],
)
def test_what_is_ambiguous_is_refused(text, findings, message):
    with pytest.raises(ErfError, match=message):
        read(text, findings=findings)


def test_headers_that_differ_only_in_a_sign_stay_apart():
    assert read("scan,n<6,n>6\ns,1,0", findings=("n>6", "n<6"))[0].findings == {"n>6": False, "n<6": True}


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("grade", "2"),
        *(
            (name, "1")
            for name in ["Normal_CT", "is_healthy", "covid_negative", "non_covid", "NoAbnormality", "label", "y"]
        ),
    ],
)
def test_a_column_that_is_no_findings_keeps_its_labels(header, cell):
    assert read(f"scan,{header}\ns,{cell}\nt,0", label=header, answers=True)[0].label == cell
