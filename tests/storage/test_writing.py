import csv
import io
import json
import os
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ringtrue.core.errors import InputError
from ringtrue.storage.reading import as_table
from ringtrue.storage.table import Table
from ringtrue.storage.writing import atomic, check_output, write_table

FORMATS = ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"]


@pytest.mark.parametrize("extension", FORMATS)
@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.text("ab é😀,;|\t\r\n\"'\\<&-0\x1b\u2028", min_size=1), min_size=1, max_size=5))
@example(["007", "NA", "null", "1e5", "-3", "_x0041_", "<r>a & b</r>", "http://a.example", " "])
def test_texts_come_back_unchanged(tmp_path_factory, extension, texts):
    path = tmp_path_factory.getbasetemp() / f"texts.{extension}"
    table = Table({"id": [f"{n:03}" for n in range(len(texts))], "text": texts})
    write_table(table, path)
    assert as_table(path).records() == table.records()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", ',a,a\r\n007,"x, y",\r\n'),
        ("a.csv", 'text\r\na\r\n""\r\n'),
        (
            "a.jsonl",
            '{"id": 123456789012345678901234567890, "x": {"a": [1, 1.0, null]}}\n'
            '{"id": "007"}\n{"id": true, "x": null}\n{"id": 1.0, "x": "é \\ud83d"}\n',
        ),
    ],
)
def test_a_file_comes_back_byte_for_byte_through_the_log(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode())
    write_table(Table.from_bytes(as_table(path).to_bytes()), path)
    assert path.read_bytes() == content.encode()


@pytest.mark.parametrize("extension", FORMATS)
def test_every_format_takes_every_value(tmp_path, extension):
    values = [b"\xff", Decimal("1.10"), {"a": {}}, [], [1, "a"], float("inf"), "\ud83d", 10**40]
    table = Table({"text": ["a"]} | {f"x{n}": [value] for n, value in enumerate(values)})
    write_table(table, path := tmp_path / f"a.{extension}")
    back = as_table(path)
    assert [back.texts(name) for name in back.columns] == list(map(table.texts, table.columns))


def test_json_output_is_standard(tmp_path):
    write_table(Table({"x": [float("nan"), [float("-inf")]]}), path := tmp_path / "a.json")
    assert json.loads(path.read_text()) == [{"x": None}, {"x": ["-inf"]}]


def test_parquet_keeps_its_schema(tmp_path):
    frame = pl.DataFrame(
        {
            "id": pl.Series([7], dtype=pl.UInt8),
            "at": pl.Series([1_000_000_001], dtype=pl.Datetime("ns", "UTC")),
            "price": [Decimal("1.10")],
            "more": [{"tags": ["a"]}],
        }
    )
    frame.write_parquet(path := tmp_path / "a.parquet")
    write_table(as_table(path), path)
    assert pl.read_parquet(path).equals(frame)
    assert pl.read_parquet(path).schema == frame.schema


def test_a_sheet_keeps_types_and_holds_the_rest_as_text(tmp_path):
    kept = [7, 1.5, True, date(2020, 1, 2), datetime(2020, 1, 2, 3, 4), time(3), timedelta(2)]
    other = [10**18 + 1, date(1850, 1, 2), datetime(2020, 1, 2, tzinfo=UTC)]
    write_table(Table({"text": kept + other}), path := tmp_path / "a.xlsx")
    as_texts = ["1000000000000000001", "1850-01-02", "2020-01-02T00:00:00+00:00"]
    assert repr(as_table(path).column("text")) == repr(kept + as_texts)


def test_a_sheet_has_no_formulas(tmp_path):
    table = Table({"=a": ["=1+1", "{=SUM(A1)}"]})
    write_table(table, path := tmp_path / "a.xlsx")
    assert b"<f" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert as_table(path).records() == table.records()


def test_csv_marks_formulas_and_nothing_else(tmp_path):
    formulas = ["=1+1", " =A1", "+SUM(A1:A2)", "@SUM(1)", "-1+calc|'x'!A0", '- a b HYPERLINK("x")']
    texts = ["-3", "+44 (0) 20", "@user hi (again)", "- item(s) lost", "@user a | b! c", "a=b", "-"]
    write_table(Table({"=x": formulas + texts}), path := tmp_path / "a.csv")
    cells = [cell for [cell] in csv.reader(io.StringIO(path.read_text()))]
    assert cells == ["'=x", *("'" + formula for formula in formulas), *texts]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.pdf", r"\.csv"),
        ("out", r"\.csv"),
        ("no/out.csv", "no folder"),
        ("folder.csv", "is a folder"),
        ("in.csv", "is the input"),
        ("folder.csv/../in.csv", "is the input"),
        ("soft.csv", "is the input"),
        ("hard.csv", "is the input"),
        ("x" * 300 + ".csv", "Cannot write"),
    ],
    ids=range(9),
)
def test_bad_outputs_are_refused_early(tmp_path, name, message):
    (source := tmp_path / "in.csv").write_text("text\na\n")
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name, [source])


def test_a_read_only_folder_is_refused(tmp_path):
    (folder := tmp_path / "locked").mkdir(mode=0o500)
    if os.access(folder, os.W_OK):
        pytest.skip("this user can write anywhere")
    with pytest.raises(InputError, match="Permission denied"):
        check_output(folder / "out.csv")


def test_a_sheets_limits_are_checked_early(tmp_path):
    long = Table({"text": ["a", "x" * 32_768]})
    with pytest.raises(InputError, match="row 2 of 'text'"):
        check_output(tmp_path / "a.xlsx", table=long)
    with pytest.raises(InputError, match="1,048,576"):
        check_output(tmp_path / "a.xlsx", table=Table({"text": [""] * 1_048_576}))
    check_output(tmp_path / "a.csv", table=long)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_replacing_keeps_the_link_and_the_permissions(tmp_path):
    (path := tmp_path / "a.csv").touch(mode=0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    with atomic(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
