"""What a verifier is: one run of one check on one candidate."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from ringtrue.core.policy import Behavior


@dataclass(frozen=True)
class Candidate:
    value: Any
    task: str = ""
    """What was asked, for a judge to read."""
    history: tuple[tuple[str, str], ...] = ()
    """Earlier (task, answer) pairs that it builds on."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """What else a Python verifier may ask for, by naming it as a parameter."""
    changes: Mapping[int, Behavior | None] = field(default_factory=dict)
    """What accepting it does to the logged d-policy."""
    detail: Mapping[str, Any] = field(default_factory=dict)
    """Logged with its step."""
    flaw: str = ""
    """Why it is rejected with no check: the reply was cut off, or its command failed."""
    shown: str | None = None
    """What a command or a model reads, where that is not the value."""

    @property
    def text(self) -> str:
        return as_text(self.value) if self.shown is None else self.shown


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str = ""
    error: bool = False
    """The check crashed, timed out or could not be read."""
    score: float | None = None

    def __post_init__(self) -> None:
        if self.passed and self.error:
            raise ValueError("A check that went wrong cannot pass.")


class Verifier(Protocol):
    @property
    def name(self) -> str: ...

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        """Each run has its own `seed`. A budget or a wrong key raises; all else is a verdict."""


def broken(reason: str) -> Verdict:
    return Verdict(False, reason, error=True)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, skipkeys=True, default=_plain)


def _plain(value: Any) -> Any:
    """A chat message is its content."""
    return value.content if hasattr(value, "content") else str(value)
