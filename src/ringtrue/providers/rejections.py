"""What a service means when it answers with an error."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from ringtrue.providers.secrets import redact

_QUOTA = re.compile(
    r"insufficient.(quota|credits|balance)|billing.(hard.limit|error)|credit balance"
    r"|(usage|spend(ing)?) limit|exceeded your current quota"
)
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|maximum model length|string_above_max_length"
    r"|(prompt|input|request)( is)?.too.(long|large)"
)
_FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt|usage polic|moderation")
_LONGEST_MESSAGE = 400


@dataclass(eq=False)
class Rejection(Exception):
    """An error reply, without keys, and with no link to the SDK's exception, which has them."""

    status: int
    message: str
    tags: str = ""
    """The error's code, type and parameter."""
    retry_after: float | None = None

    @classmethod
    def read(cls, status: int, body: object, headers: Mapping[str, str]) -> "Rejection":
        error = body.get("error", body) if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {}
        message = tidy(str(fields.get("message") or fields.get("detail") or error or "no details"))
        tags = " ".join(str(fields[name]) for name in ("code", "type", "param") if fields.get(name))
        return cls(status, message, tidy(tags), _retry_after(headers))

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}"

    def mentions(self, pattern: str | re.Pattern[str]) -> bool:
        return bool(re.search(pattern, f"{self.tags} {self.message}".lower()))

    @property
    def invalid(self) -> bool:
        return self.status in (400, 422)

    @property
    def out_of_quota(self) -> bool:
        # Some services word a limit per minute in the same way, but then say when to return.
        lasting = self.retry_after is None or "insufficient_quota" in self.tags
        return self.status == 402 or (self.status < 500 and lasting and self.mentions(_QUOTA))

    @property
    def passing(self) -> bool:
        return self.status in (408, 409, 425, 429) or (self.status >= 500 and self.status != 501)

    @property
    def throttled(self) -> bool:
        return self.status in (429, 503, 529)

    @property
    def too_long(self) -> bool:
        return self.status == 413 or (self.invalid and self.mentions(_TOO_LONG))

    @property
    def filtered(self) -> bool:
        return self.status in (400, 403, 422) and self.mentions(_FILTERED)


def tidy(text: str) -> str:
    """A service's words, fit for a message: one short line with no key or escape code."""
    printable = "".join(c if c.isprintable() else " " for c in redact(text)[:_LONGEST_MESSAGE])
    return " ".join(printable.split()).rstrip(".")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
