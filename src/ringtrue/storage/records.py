"""From JSON, JSON Lines and the same shapes in Python to a table."""

import json
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ringtrue.core.errors import InputError
from ringtrue.storage.cells import ABSENT, MAX_DEPTH
from ringtrue.storage.grid import check_size, names_in
from ringtrue.storage.table import TEXT, Table, listing

_SPACE = re.compile(r"[\s\ufeff]*")
log = logging.getLogger(__name__)


def from_items(items: Sequence[Any], name: str) -> Table:
    """Records become rows, and bare values a column named text. A null is an empty row."""
    are_records = any(isinstance(item, Mapping) for item in items)
    for number, item in enumerate(items, 1):
        if isinstance(item, list | tuple) or (
            are_records and not (item is None or isinstance(item, Mapping))
        ):
            raise InputError(
                f"{name}: row {number} is of type {type(item).__name__}. Make every row an object "
                'such as {"text": "..."}, or every row a text.'
            )
    if not are_records:
        return Table({TEXT: items})
    keys = list(dict.fromkeys(key for item in items for key in item or ()))
    check_size(len(items), len(keys), name)
    columns = ([item.get(key, ABSENT) if item else ABSENT for item in items] for key in keys)
    return Table.from_header([str(key) for key in keys], columns)


def read_json(text: str, name: str, names: Collection[str], *, lines: bool) -> Table:
    """One JSON document or many. With `lines`, a lone object is a row and never a wrapper."""
    values = _documents(text, name)
    if len(values) != 1:
        return from_items(values, name)
    if isinstance(values[0], dict) and not lines:
        return _unwrap(values[0], name, names)
    return from_items(values[0] if isinstance(values[0], list) else values, name)


def _documents(text: str, name: str) -> list[Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            twice = next(a for a, b in pairwise(keys) if a == b)
            raise ValueError(f"an object has the key {listing([twice])} twice")
        return record

    # Not strict: a raw tab or line break inside a string can mean only itself.
    decoder = json.JSONDecoder(object_pairs_hook=unique, strict=False)
    values, position = [], 0
    try:
        while (gap := _SPACE.match(text, position)) and (position := gap.end()) < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: "
            f"{error.msg.removesuffix(' at')}. Correct it there."
        ) from None
    except ValueError as error:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"{name}, from line {line}: {error}. Correct it there.") from None
    except RecursionError:
        raise InputError(
            f"{name} is nested more than {MAX_DEPTH} levels deep. Flatten it."
        ) from None
    return values


def _unwrap(document: dict[str, Any], name: str, names: Collection[str]) -> Table:
    """The rows in an object: columns, pandas' layouts, a wrapped list, or the object itself."""
    values = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        header, rows = document["columns"], document["data"]
        if rows and _lists([rows]) and _lists([header, *rows], equal=True):
            return Table.from_header(list(map(str, header)), zip(*rows, strict=True))
    wrapped = _record_lists(document)
    named = [key for key in document if names_in([key], names)]
    if _lists(values, equal=True) and (not wrapped or any(key not in wrapped for key in named)):
        return Table(document)
    if not wrapped and all(isinstance(value, dict) for value in values):
        index = list(values[0])
        if (named or all(map(str.isdigit, index))) and all(list(v) == index for v in values):
            return Table({key: column.values() for key, column in document.items()})
        return _keyed(document, name)
    lists = wrapped or {key: value for key, value in document.items() if value and _lists([value])}
    if not lists or any(not isinstance(document[key], list | dict) for key in named):
        return from_items([document], name)
    fitting = [key for key in wrapped if names_in(list(wrapped[key][0]), names)] or list(lists)
    if len(fitting) > 1:
        raise InputError(
            f"{name} holds several lists: {listing(fitting)}. Save the rows to read as their own "
            "file; if these are columns, give them the same length."
        )
    if len(document) > 1 or len(lists) > 1:
        log.warning("%s: read the rows under %s and left out the rest.", name, listing(fitting))
    return from_items(lists[fitting[0]], name)


def _keyed(document: dict[str, Any], name: str) -> Table:
    """Records filed under their ids, which are kept in a last column named key."""
    return from_items(list(document.values()), name).with_columns({"key": list(document)})


def _lists(values: Sequence[Any], *, equal: bool = False) -> bool:
    return all(isinstance(v, list) and (not equal or len(v) == len(values[0])) for v in values)


def _record_lists(document: dict[str, Any], depth: int = 3) -> dict[str, list[Any]]:
    """The lists of objects near the top of a document, by their dotted paths."""
    found = {}
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            found[key] = value
        elif isinstance(value, dict) and depth > 1:
            found |= {f"{key}.{k}": rows for k, rows in _record_lists(value, depth - 1).items()}
    return found
