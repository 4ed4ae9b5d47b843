"""Users' and models' text, made safe for a terminal."""

import re

from rich.text import Text

# Control codes could move the cursor or retitle the window; the others reorder what is shown.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object, style: str = "") -> Text:
    """Never read as markup or escape codes."""
    return Text(_UNSAFE.sub("\ufffd", str(text).replace("\r\n", "\n")), style)


def line(text: object, width: int = 70, style: str = "") -> Text:
    """On one line, cut to `width`."""
    shown = safe(" ".join(str(text).split()), style)
    shown.truncate(width, overflow="ellipsis")
    return shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 0.1 or cost == 0 else f"${cost:.2g}".replace("e-0", "e-")
