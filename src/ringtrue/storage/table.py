"""The user's rows, held so that every value can be given back as it came."""

from __future__ import annotations

import io
import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

from ringtrue.core.errors import InputError
from ringtrue.storage.cells import (
    ABSENT,
    SCALARS,
    as_reading,
    as_text,
    decode,
    encodable,
    encode,
    plain,
)

if TYPE_CHECKING:
    import polars as pl

TEXT = "text"


def fold(name: str) -> str:
    """A name without the differences that people do not mean: letter case and outer spaces."""
    return name.strip().casefold()


def listing(names: Sequence[str], most: int = 30) -> str:
    """Names for a message: quoted, with control characters escaped, and of bounded length."""
    shown = ", ".join(repr(name if len(name) <= 60 else name[:57] + "...") for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Table:
    """Immutable named columns of equal length.

    A column is a list of Python values or, if it came from polars or Parquet, a series, which
    keeps what Python's types cannot: integer widths, nanoseconds, categories.
    """

    def __init__(
        self, columns: Mapping[str, Iterable[Any]], header: Sequence[str] | None = None
    ) -> None:
        self._data = {name: _own(values) for name, values in columns.items()}
        self._header = list(columns if header is None else header)
        lengths = {len(values): name for name, values in self._data.items()}
        if len(lengths) > 1:
            found = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
            raise InputError(f"Every column needs the same number of values, but {found}.")

    @classmethod
    def from_header(cls, header: Sequence[str], columns: Iterable[Iterable[Any]]) -> Table:
        """A table under a header whose cells may be blank or repeated: those get numbered names."""
        uses, taken, names = Counter(header), set(header), []
        seen: Counter[str] = Counter()
        for position, name in enumerate(header, 1):
            seen[name] += 1
            if not name.strip() or uses[name] > 1:
                name = f"{name}_{seen[name]}" if name.strip() else f"column_{position}"
                while name in taken:
                    name += "_"
                taken.add(name)
            names.append(name)
        return cls(dict(zip(names, columns, strict=True)), header)

    @property
    def columns(self) -> list[str]:
        """The columns' names, all different."""
        return list(self._data)

    @property
    def header(self) -> list[str]:
        """The header as the input had it, blanks and repeats included."""
        return list(self._header)

    def __len__(self) -> int:
        return len(next(iter(self._data.values()), ()))

    def __repr__(self) -> str:
        return f"Table({len(self):,} rows; {listing(self.columns)})"

    def column(self, name: str) -> list[Any]:
        """The values in the column with exactly this name."""
        return [None if value is ABSENT else value for value in self._values(name)]

    def find(self, name: str, option: str) -> str:
        """The real name of the column that the user gave to `option`, such as "--gold"."""
        matches = self._matches(name)
        if len(matches) == 1:
            return matches[0]
        problem = "fits several columns" if matches else "is not a column of the input"
        raise InputError(f"{option} {name!r} {problem}. Choose one of: {listing(self.columns)}.")

    def text_column(self, name: str | None) -> str:
        """The column to read: the one asked for, else the one named text, else the only one."""
        if name is not None:
            return self.find(name, "--text")
        matches = self._matches(TEXT) or self.columns
        if len(matches) == 1:
            return matches[0]
        raise InputError(
            f"Say which column holds the text with --text. The columns: {listing(self.columns)}."
        )

    def texts(self, name: str) -> list[str]:
        """A column as stripped text, "" where it is empty, "1" for 1.0 and "true" for True."""
        return list(map(as_reading, self._values(name)))

    def with_columns(self, new: Mapping[str, Sequence[Any]]) -> Table:
        """This table and then `new`. If a name is taken, all new names get _2, or _3, and so on."""
        taken = {fold(name) for name in (*self._data, *self._header)}
        suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
        suffix = next(s for s in suffixes if not any(fold(name + s) in taken for name in new))
        added = {name + suffix: values for name, values in new.items()}
        return Table(self._data | added, [*self._header, *added])

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each row's values, with `ABSENT` where a record lacked the key."""
        return zip(*map(self._values, self._data), strict=True)

    def records(self) -> list[dict[str, Any]]:
        """One dict a row, with every column in each."""
        rows = zip(*map(self.column, self._data), strict=True)
        return [dict(zip(self._data, row, strict=True)) for row in rows]

    def to_frame(self) -> pl.DataFrame:
        """A polars frame. A column that no single type holds exactly becomes text."""
        import polars as pl

        return pl.DataFrame(
            {
                encodable(name): _series(self.column(name)) if isinstance(values, list) else values
                for name, values in self._data.items()
            }
        )

    def to_bytes(self) -> bytes:
        """A zip archive of table.json and, if any column is a series, typed.parquet.

        Logs hold this format, so it may be added to but never changed. Equal tables give equal
        bytes, since the archive's members carry no date.
        """
        lists = {n: encode(v) for n, v in self._data.items() if isinstance(v, list)}
        index = {"version": 1, "columns": self.columns, "header": self._header, "values": lists}
        members = {"table.json": json.dumps(index, separators=(",", ":")).encode()}
        if typed := {n: v for n, v in self._data.items() if n not in lists}:
            Table(typed).to_frame().write_parquet(parquet := io.BytesIO())
            members["typed.parquet"] = parquet.getvalue()
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 3)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Table:
        """The inverse of `to_bytes`."""
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            index = json.loads(archive.read("table.json"))
            columns = {name: decode(values) for name, values in index["values"].items()}
            if "typed.parquet" in archive.namelist():
                import polars as pl

                columns |= pl.read_parquet(archive.read("typed.parquet")).to_dict()
        return cls({name: columns[name] for name in index["columns"]}, index["header"])

    def _values(self, name: str) -> list[Any]:
        values = self._data[name]
        return values if isinstance(values, list) else values.to_list()

    def _matches(self, name: str) -> list[str]:
        return [name] if name in self._data else [c for c in self._data if fold(c) == fold(name)]


def _own(values: Any) -> list[Any] | pl.Series:
    """A copy that the caller's later changes cannot reach."""
    if type(values).__module__.startswith("polars.") and not values.dtype.is_object():
        series: pl.Series = values.clone()
        return series
    return [value if type(value) in SCALARS else plain(value) for value in values]


def _series(values: list[Any]) -> pl.Series:
    import polars as pl

    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        unfit = (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError)
        with suppress(*unfit, pl.exceptions.PanicException):
            series = pl.Series(values, dtype=pl.Float64 if float in kinds else None)
            # polars coerces what does not fit, so the type is kept only if nothing changed.
            if kinds == {float} or (_portable(series.dtype) and series.to_list() == values):
                return series
    texts = [None if value is None else encodable(as_text(value)) for value in values]
    return pl.Series(texts, dtype=pl.String)


def _portable(dtype: Any) -> bool:
    """Whether Parquet has this type. It lacks 128-bit integers and structs without fields."""
    import polars as pl

    if isinstance(dtype, pl.Struct):
        return bool(dtype.fields) and all(_portable(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List):
        return _portable(dtype.inner)
    return dtype not in (pl.Int128, pl.UInt128, pl.Object)
