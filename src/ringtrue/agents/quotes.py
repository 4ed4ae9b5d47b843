"""Checking a debater's quotes against a passage that the judge cannot see."""

import re
import unicodedata

QUOTED_WORDS = 75
"""The most that one speech may quote, so that it cannot hand over the passage."""
VERIFIED, FALSE = "verified quote", "false quote"

_QUOTE = re.compile(r'<quote>([^<]*)(?:</quote>)?|"([^"]+)"|“([^“”]+)”', re.I)
_FORGED = re.compile(r"verified[\W_]{0,9}quote|v_quote", re.I)
# A sign or a decimal point changes what a number says. Other punctuation does not count.
_WORD = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,]\d+)*|[\u2e80-\u9fff]|[^\W\d\u2e80-\u9fff]+")


def checked(speech: str, passage: str) -> str:
    """`speech` with each quote marked as verified or false. Only this check can write a mark."""
    source, room = _words(passage), QUOTED_WORDS

    def mark(match: re.Match[str]) -> str:
        nonlocal room
        quote = " ".join(match[match.lastindex or 1].split())
        words = _words(quote)
        if not words.strip() or words not in source:
            return f"[{FALSE}: {quote}]"
        if len(words.split()) > room:
            return f"[quote removed: over the limit of {QUOTED_WORDS} words]"
        room -= len(words.split())
        return f"[{VERIFIED}: {quote}]"

    visible = "".join(c for c in _plain(speech) if unicodedata.category(c) != "Cf")
    unmarked = _FORGED.sub("quote", visible).replace("[", "(").replace("]", ")")
    return _QUOTE.sub(mark, unmarked)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(_plain(text).casefold()))} "
