"""Keeping keys out of the log, messages and tracebacks."""

import base64
import os
import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

HIDDEN = "[hidden]"
# Shorter values are placeholders such as "EMPTY", and hiding them would garble ordinary words.
_SHORTEST = 8
_KEY_VARIABLE = re.compile(r"(API_?KEY|_KEY|_TOKEN|_SECRET|_PASSWORD)$", re.IGNORECASE)
_URL = re.compile(r"\bhttps?://[^\s\"'<>]+", re.IGNORECASE)
_USER = re.compile(r"(?<=://)[^/]*@")
_QUERY_VALUE = re.compile(r"(?<==)[^&#]+")
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{16,}|(?<=\bBearer )[\w.~+/=-]{16,}")
_TOKEN_SEGMENT = re.compile(r"(?=.*\d)[\w.~=-]{20,}|sk-.{5,}")

_known: set[str] = set()


def remember(secret: str) -> None:
    """Have `redact` hide `secret` from now on."""
    if len(secret) >= _SHORTEST:
        _known.update({secret, unquote(secret), quote(secret, safe="")})


def remember_address(url: str) -> None:
    """Remember the parts of `url` that can hold a key: user, password, query and long segments."""
    parts = urlsplit(url)
    user, password = parts.username or "", parts.password or ""
    segments = filter(_TOKEN_SEGMENT.fullmatch, parts.path.split("/"))
    values = [value for name, value in parse_qsl(parts.query) if "version" not in name]
    for secret in (user, password, *segments, *values):
        remember(secret)
    if user or password:
        remember(base64.b64encode(unquote(f"{user}:{password}").encode()).decode())


def redact(text: str) -> str:
    """`text` without the keys in use, those in the environment, or credentials inside a URL."""
    in_environment = {v.strip() for name, v in os.environ.items() if _KEY_VARIABLE.search(name)}
    for secret in sorted(_known | in_environment, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, HIDDEN)
    return _KEY_SHAPE.sub(HIDDEN, _URL.sub(_redact_url, text))


def _redact_url(match: re.Match[str]) -> str:
    address, mark, query = _USER.sub(f"{HIDDEN}@", match[0]).partition("?")
    return address + mark + _QUERY_VALUE.sub(HIDDEN, query)
