"""One cell's value in three forms: a plain Python value, text, and tagged JSON for the log."""

import base64
import json
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from ringtrue.core.errors import InputError

MAX_DEPTH = 100
SCALARS = frozenset({str, int, float, bool, type(None)})
# Half of an emoji, as a JSON export leaves when it cuts a text short.
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Gap(Enum):
    """A key that a record lacks. Unlike a null, it is left out again when JSON is written."""

    ABSENT = "absent"


ABSENT = Gap.ABSENT


def plain(value: Any, depth: int = 0) -> Any:
    """A copy of `value` in the types that the log stores. Any other object becomes its text."""
    if type(value) in SCALARS or value is ABSENT:
        return value
    if depth >= MAX_DEPTH:
        raise InputError(f"A value is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, Mapping):
        return {
            plain(k) if type(k) in SCALARS else str(k): plain(v, depth + 1)
            for k, v in value.items()
        }
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, Enum):
        return plain(value.value, depth + 1)
    # Named, not imported: pandas is optional.
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time | timedelta | Decimal | bytes):
        return value
    if getattr(getattr(value, "dtype", None), "kind", "") in ("M", "m"):
        # numpy turns nanoseconds into a bare integer.
        value = value.astype(f"{value.dtype.kind}8[us]")
    return plain(value.tolist(), depth + 1) if hasattr(value, "tolist") else str(value)


def as_text(value: Any) -> str:
    """A value as a text file shows it. Nulls and NaN are empty, and nested values are JSON."""
    match value:
        case str():
            return value
        case None | Gap.ABSENT:
            return ""
        case bool():
            return "true" if value else "false"
        case float() if value != value:
            return ""
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=as_text)
        case date() | time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
    return str(value)


def as_reading(value: Any) -> str:
    """A value as a model reads it. Spreadsheets and pandas hold 1 as 1.0, so that reads "1"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return encodable(as_text(value).strip())


def encodable(text: str) -> str:
    """`text` with U+FFFD in place of anything that UTF-8 cannot hold."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def encode(value: Any) -> Any:
    """JSON scalars and lists stand for themselves; any other value is `{tag: content}`."""
    match value:
        case list():
            return [item if type(item) in SCALARS else encode(item) for item in value]
        case dict():
            return {"map": [[key, encode(item)] for key, item in value.items()]}
        case Gap.ABSENT:
            return {"absent": None}
        case timedelta():
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
    for kind in (datetime, date, time, Decimal, bytes):
        if isinstance(value, kind):
            return {kind.__name__.lower(): as_text(value)}
    return value


def decode(stored: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(stored, list):
        return [item if type(item) in SCALARS else decode(item) for item in stored]
    if isinstance(stored, dict):
        [(tag, content)] = stored.items()
        return _DECODERS[tag](content)
    return stored


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "map": lambda pairs: {key: decode(item) for key, item in pairs},
    "absent": lambda _: ABSENT,
    "timedelta": lambda parts: timedelta(*parts),
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "decimal": Decimal,
    "bytes": base64.b64decode,
}
