import io
import json
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from xlsxwriter import Workbook

from ringtrue.core.errors import InputError
from ringtrue.storage.reading import as_table
from ringtrue.storage.table import Table

ROWS = [{"id": "007", "text": "good, really"}, {"id": "NA", "text": "bad"}]
CSV = 'id,text\n007,"good, really"\nNA,bad\n'
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(name, content, wanted=()):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return as_table(tmp_path / name, wanted)

    return read


def workbook(**sheets):
    with Workbook(buffer := io.BytesIO(), {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for y, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(y, 0, row)
    return buffer.getvalue()


SAVED = {
    "clean.csv": CSV,
    "WINDOWS.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": "id;text\n007;good, really\nNA;bad",
    "declared.csv": "sep=|\nid|text\n007|good, really\nNA|bad",
    "typed.csv": 'id, text\n007, "good, really"\nNA, bad',
    "title.csv": "Reviews\n\n" + CSV,
    "preamble.csv": "Exported,2020\nBy,shop\n\n" + CSV,
    "padded.csv": 'Reviews,,\nid,text,\n007,"good, really",\n,,\n\nNA,bad,\n,,\n',
    "fenced.csv": f"```csv\n{CSV}```\n",
    "tabs.tsv": "id\ttext\n007\tgood, really\nNA\tbad\n",
    "excel.txt": "id\ttext\n007\tgood, really\nNA\tbad\n",
    "list.json": json.dumps(ROWS),
    "lines.json": LINES,
    "wrapped.json": json.dumps({"count": 2, "links": [{"to": 1}], "result": {"rows": ROWS}}),
    "columns.json": json.dumps(pd.DataFrame(ROWS).to_dict("list")),
    "pandas.json": pd.DataFrame(ROWS).to_json(),
    "split.json": pd.DataFrame(ROWS).to_json(orient="split"),
    "gaps.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "pretty.jsonl": json.dumps(ROWS, indent=2),
    "sheets.xlsx": workbook(
        Notes=[["about", "this"], ["a", "b"]],
        Data=[["Reviews"], [], ["id", "text"], *(list(row.values()) for row in ROWS)],
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, name):
    assert read(name, SAVED[name]).records() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "text\ngood, really\nso, so, so\n", ["good, really", "so, so, so"]),
        ("a.csv", "review\ngood, really\nso, so\n", ["good, really", "so, so"]),
        ("a.csv", 'text\n"Wow" he said\n"a ""b""\nc"\n', ['"Wow" he said', 'a "b"\nc']),
        ("a.csv", 'text\na\n\nb\n""\n\n\n', ["a", "", "b", ""]),
        ("a.csv", "# exported today\ntext\na\n", ["a"]),
        ("a.csv", "id,text\n1,\n2\n3,c\n", ["", "", "c"]),
        ("a.csv", "text,id\n" + "x" * 200_000 + ",1", ["x" * 200_000]),
        ("a.tsv", 'id\ttext\n1\t"Wow" he said\n', ['"Wow" he said']),
        ("a.tsv", 'id\ttext\n1\t"two\nlines"\n', ["two\nlines"]),
        ("a.txt", "text\r\n\r\na\u2028b\r\n\r\n", ["text", "", "a\u2028b"]),
        ("a.json", '["a", null, 3]', ["a", "", "3"]),
        ("a.json", '{"text": "a", "tags": [{"b": 1}]}', ["a"]),
        ("a.json", '{"r1": {"text": "a"}, "r2": {"text": "b"}}', ["a", "b"]),
        ("a.jsonl", '{"text": "a"}\n{}\n{"text": null}', ["a", "", ""]),
    ],
    ids=range(14),
)
def test_texts_and_empty_rows(read, name, content, texts):
    table = read(name, content)
    assert table.texts(table.text_column(None)) == texts


def test_a_cell_that_says_text_is_not_a_header(read):
    assert read("a.csv", "id,kind\n\n1,text\n2,image\n").columns == ["id", "kind"]


def test_wanted_names_find_the_header(read):
    table = read("a.csv", "Shop,North\nid,Review,stars\n1,fine,5\n", ["review"])
    assert table.records() == [{"id": "1", "Review": "fine", "stars": "5"}]


def test_blank_and_repeated_names_are_numbered(read):
    table = read("a.csv", ",text,text\n0,a,b\n")
    assert table.records() == [{"column_1": "0", "text_1": "a", "text_2": "b"}]
    with pytest.raises(InputError, match="'text_1', 'text_2'"):
        table.text_column(None)


@pytest.mark.parametrize(
    ("name", "remark"),
    [
        ("title.csv", "above the header: 'Reviews'"),
        ("padded.csv", "every cell is empty: 2"),
        ("sheets.xlsx", "'Data' and left out 'Notes'"),
        ("wrapped.json", "under 'result.rows'"),
    ],
)
def test_what_is_left_out_is_reported(read, caplog, name, remark):
    read(name, SAVED[name])
    assert remark in caplog.text


def test_a_first_line_that_may_be_a_row_is_reported(read, caplog):
    read("a.csv", CSV)
    assert not caplog.text
    read("a.csv", "A fine film\nA dull one\n")
    assert "took 'A fine film' for the header" in caplog.text


def test_quotes_that_may_have_swallowed_a_row_are_reported(read, caplog):
    assert len(read("a.tsv", 'id\ttext\n1\t"opens\n2\tcloses"\n')) == 1
    assert "quotes join some lines" in caplog.text


def test_workbook_cells_keep_their_own_types(read):
    values = ["007", 7, 1.5, True, date(2020, 1, 2), datetime(2020, 1, 2, 3, 4), None]
    table = read("a.xlsx", workbook(A=[["text", "x"], *(["a", value] for value in values)]))
    assert repr(table.column("x")) == repr(values)


def test_workbook_errors_are_reported(read, caplog):
    with Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "", "", "z"])
        sheet.write_formula(1, 0, "=1/0", None, "#DIV/0!")
        sheet.write_formula(2, 0, '="a"', None, "a")
    assert read("a.xlsx", buffer.getvalue()).texts("text") == ["", "a", "z"]
    assert "uncalculated formula: 1" in caplog.text


REFUSED = {
    "latin.csv": ("text\ncafé".encode("cp1252"), r"not UTF-8 text \(line 2\)"),
    "wide.csv": ("text\na".encode("utf-16-le"), "UTF-8"),
    "commas.csv": ("id,text\n1,a\n2,b, c\n", "row 3 has 3 cells.*quotes"),
    "open.csv": ('id,text\n1,"a\n2,b\n', "line 2 has a quote"),
    "header.csv": ("id,text\n", "no rows"),
    "empty.json": ("", "no rows"),
    "object.json": ("{}", "no rows"),
    "cut.jsonl": ('{"text": "a"}\n{"text": ', "line 2"),
    "twice.jsonl": ('{"text": "a"}\n{"text": "a", "text": "b"}', "line 2.*'text' twice"),
    "mixed.json": ('[{"text": "a"}, "b"]', "row 2"),
    "splits.json": (json.dumps({"train": ROWS, "test": ROWS}), "'train', 'test'"),
    "deep.json": ('[{"text": ' + "[" * 200 + "]" * 200 + "}]", "100 levels"),
    "deeper.json": ("[" * 100_000, "100 levels"),
    "sparse.json": (json.dumps([{n: 1} for n in range(10_001)]), "cells"),
    "stray.xlsx": (workbook(A={0: ["text"], 1_000_000: [None] * 16_000 + ["x"]}), "cells"),
    "broken.xlsx": (CSV, "workbook"),
    "broken.parquet": (CSV, "Parquet"),
    "a.pdf": ("x", r"cannot read \.pdf.*\.csv"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_files_name_the_cause(read, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(InputError, match="no file"):
        as_table(tmp_path / "a.csv")
    with pytest.raises(InputError, match="folder"):
        as_table(tmp_path)


@pytest.mark.parametrize("content", [CSV, LINES, "good, really\nbad\n"])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert as_table("-").texts("text") == ["good, really", "bad"]


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        lambda rows: pd.DataFrame(rows).set_index("id"),
        lambda rows: pd.DataFrame(rows).to_dict("list"),
    ],
)
def test_python_tables(make):
    assert as_table(make(ROWS)).records() == ROWS


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, pl.Series])
def test_python_texts(make):
    assert repr(as_table(make(["a", "b"])).records()) == "[{'text': 'a'}, {'text': 'b'}]"


def test_pandas_gaps_and_types():
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "gold": [1, None],
            "count": pd.array([2**60 + 1, None], dtype="Int64"),
            "at": pd.to_datetime(["2020-01-02 03:04", None]),
        }
    )
    table = as_table(frame)
    assert table.texts("gold") == ["1", ""]
    for copy in (table, Table.from_bytes(table.to_bytes())):
        assert copy.to_frame().rows() == [
            ("a", 1.0, 2**60 + 1, datetime(2020, 1, 2, 3, 4)),
            (None, None, None, None),
        ]


@pytest.mark.parametrize("source", [None, 3, {"a", "b"}, {"text": "a"}, [["a", "b"]], []])
def test_other_python_objects_are_refused(source):
    with pytest.raises(InputError):
        as_table(source)
