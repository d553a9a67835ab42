import csv
import io
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from itk_retina.errors import InputError
from itk_retina.io.tables import parse_table, read_table, write_table

SAVED = {
    "plain": "id,fixed\na,x/1.png\nb,é 2.png\n",
    "semicolons": "id;fixed\r\na;x/1.png\r\nb;é 2.png\r\n",
    "tabs": "id\tfixed\na\tx/1.png\nb\té 2.png",
    "byte-order mark": '\ufeff"id","fixed"\n"a","x/1.png"\n"b","é 2.png"\n',
    "case and spaces": " ID , Fixed \n a , x/1.png \nb, é 2.png\n",
    "empty rows and columns": ",,,\n,id,fixed,\n,a,x/1.png,\n\n,,,\n,b,é 2.png,\n,,,\n",
    "title": "Cohort of May, fixed list\nsep=;\n\nid;fixed\na;x/1.png\nb;é 2.png\n",
    "backslashes": "id,fixed\na,x\\1.png\nb,.\\é 2.png\n",
    "old Mac": "id,fixed\ra,x/1.png\rb,é 2.png\r",
    "joined files": "id,fixed\na,x/1.png\n\ufeffid,fixed\nb,é 2.png\n",
}


def table_of(text, *required):
    return parse_table(text, Path("t.csv"), required)


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(SAVED[form].encode())
    rows = read_table(tmp_path / "t.csv", ["id", "fixed"]).rows
    assert [(row.text("id"), row.file("fixed")) for row in rows] == [
        ("a", tmp_path / "x/1.png"),
        ("b", tmp_path / "é 2.png"),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "no header row with the columns id, fixed"),
        (b"id,fixed,FIXED\n", "two columns are called 'fixed'"),
        (b"id,fixed\n\na,b,c\n", "row 3: has more cells"),
        (b'id,fixed\na,"b\nc,d\n', "row 2: .* quote"),
        ("id,fixed\né,b".encode("cp1252"), "CSV UTF-8"),
        ("id,fixed\na,b".encode("utf-16-le"), "CSV UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        read_table(tmp_path / "t.csv", ["id", "fixed"])


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ("1,5;2", 1.5),
        ("1.234;2", 1.234),
        ("1,234;0,5", 1.234),
        ("1.234,5;2", 1234.5),
        ("1,234.5;2", 1234.5),
        ("1 234;2", 1234),
        ("\N{MINUS SIGN}1E-2;2", -0.01),
    ],
)
def test_numbers_in_any_locale(cells, value):
    assert table_of(f"x;y\n{cells}", "x").rows[0].number("x") == value


@pytest.mark.parametrize("cells", ["1,234;2", "1.234;0,5", "nan;2", "1e999;2", "12 px;2", ";2"])
def test_a_doubtful_number_is_refused_by_row(cells):
    with pytest.raises(InputError, match="row 2"):
        table_of(f"x;y\n{cells}", "x").rows[0].number("x")


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.text("=+-@;,\t\r\n\"' a1é", max_size=8), min_size=1, max_size=3))
def test_no_written_cell_can_run_as_a_formula_in_any_locale(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "formulas.csv"
    write_table(path, ["id", "text", "number"], [["x", cell, 1.5] for cell in cells])
    text = path.read_text(encoding="utf-8-sig")
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(text), delimiter=delimiter):
            assert not any(re.match(r"\s*[=+\-@]", cell) for cell in row)


def test_written_text_reads_back_as_it_was(tmp_path):
    cells = ["=1+1", "-a", "@b;+c", 'd,"e"', "眼", "'f"]
    write_table(tmp_path / "t.csv", ["id", "x"], [[cell, -1.5] for cell in cells])
    rows = read_table(tmp_path / "t.csv", ["id"]).rows
    assert [(row.text("id"), row.number("x")) for row in rows] == [(cell, -1.5) for cell in cells]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.sampled_from(["", "x,y\n", "x;y\n", "x\ty\n"]),
    st.text("xy,;\t\n\"'. 019e-~\\\u0661²", max_size=30) | st.text(),
)
def test_any_text_gives_a_table_or_our_error(header, body):
    with suppress(InputError):
        table = table_of(header + body, "x", "y")
        for row in table.rows if table else ():
            assert isinstance(row.file("y"), Path)
            assert abs(row.number("x")) < float("inf")
