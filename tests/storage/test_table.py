import io
import json
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.core.errors import InputError
from ringtrue.storage.table import Table

SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=["Cs"]) | st.just("\ud83d"))
    | st.binary()
    | st.dates()
    | st.datetimes(timezones=st.none() | st.just(UTC)).map(lambda value: value.replace(fold=0))
    | st.times().map(lambda value: value.replace(fold=0))
    | st.timedeltas()
    | st.decimals()
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(VALUES, max_size=4))
def test_bytes_keep_every_value_and_type(values):
    assert repr(Table.from_bytes(Table({"x": values}).to_bytes()).column("x")) == repr(values)


def test_bytes_keep_polars_types_beside_plain_columns():
    frame = pl.DataFrame(
        {
            "small": pl.Series([1, None], dtype=pl.Int8),
            "at": pl.Series([1_000_000_001, 2], dtype=pl.Datetime("ns", "Europe/Oslo")),
            "kind": pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])),
        }
    )
    table = Table(frame.to_dict()).with_columns({"new": ["x", None]})
    back = Table.from_bytes(table.to_bytes()).to_frame()
    assert back.drop("new").equals(frame)
    assert back.schema == {**frame.schema, "new": pl.String}
    assert table.to_bytes() == table.to_bytes()


def test_the_first_stored_format_stays_readable():
    index = {
        "version": 1,
        "columns": ["column_1"],
        "header": [""],
        "values": {
            "column_1": ["007", {"date": "2020-01-02"}, {"map": [["a", [{"decimal": "1.10"}]]]}]
        },
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.json", json.dumps(index))
    table = Table.from_bytes(buffer.getvalue())
    assert table.column("column_1") == ["007", date(2020, 1, 2), {"a": [Decimal("1.10")]}]
    assert table.header == [""]


def test_find_forgives_case_and_spaces_but_never_guesses():
    table = Table({" Gold ": [1], "a": [1], "A": [1]})
    assert table.find("gold", "--gold") == " Gold "
    assert table.find("A", "--gold") == "A"
    with pytest.raises(InputError, match="several"):
        table.find(" a", "--gold")
    with pytest.raises(InputError, match=r"--known 'b' is not.*' Gold ', 'a', 'A'"):
        table.find("b", "--known")


def test_text_column():
    assert Table({"id": [1], "Text": [1]}).text_column(None) == "Text"
    assert Table({"review": [1]}).text_column(None) == "review"
    assert Table({"id": [1], "text": [1]}).text_column("ID") == "id"
    with pytest.raises(InputError, match=r"--text.*'id', 'review'"):
        Table({"id": [1], "review": [1]}).text_column(None)


def test_texts():
    values = [" a ", None, float("nan"), "  ", 1.0, 1.5, True, "1.0", {"k": "é"}, "cut \ud83d"]
    expected = ["a", "", "", "", "1", "1.5", "true", "1.0", '{"k": "é"}', "cut \ufffd"]
    assert Table({"x": values}).texts("x") == expected


def test_new_columns_share_one_suffix():
    table = Table({"Predicted": ["old"], "confidence_2": [0]})
    wider = table.with_columns({"predicted": ["new"], "confidence": [0.5]})
    assert list(wider.records()[0].items()) == [
        ("Predicted", "old"),
        ("confidence_2", 0),
        ("predicted_3", "new"),
        ("confidence_3", 0.5),
    ]
    assert table.columns == ["Predicted", "confidence_2"]


def test_later_changes_by_the_caller_do_not_reach_the_table():
    values = [["a"]]
    table = Table({"x": values})
    values[0].append("b")
    table.column("x").clear()
    assert table.column("x") == [["a"]]


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="'a' has 2, 'b' has 1"):
        Table({"a": [1, 2], "b": [1]})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, None], [1, None]),
        ([1, 2.5], [1.0, 2.5]),
        ([2**53 + 1, 2.5], ["9007199254740993", "2.5"]),
        ([10**30], [str(10**30)]),
        ([1, "a", True], ["1", "a", "true"]),
        ([{"a": 1}, {"a": 2}], [{"a": 1}, {"a": 2}]),
        ([{"a": 1}, {"b": 2}], ['{"a": 1}', '{"b": 2}']),
        ([{}], ["{}"]),
        ([datetime(2020, 1, 2, 3)], [datetime(2020, 1, 2, 3)]),
    ],
)
def test_a_frame_takes_a_type_only_where_nothing_is_lost(values, expected):
    assert Table({"x": values}).to_frame()["x"].to_list() == expected
