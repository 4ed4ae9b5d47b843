"""The rule that a gate follows for one candidate."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ringtrue.core.errors import InputError

Decision = Literal["accept", "reject", "continue"]


@dataclass(frozen=True, slots=True)
class Rule:
    lead: int
    """u: accept when passes lead rejections by this many. 0 accepts unchecked."""
    trail: int | None = None
    """v: reject when passes trail rejections by this many. None rejects at the first rejection."""
    attempts: int = 1
    """Candidates allowed. When the last is rejected the chain fails."""

    def __post_init__(self) -> None:
        if self.lead < 0 or self.attempts < 1 or (self.trail is not None and self.trail < 1):
            raise InputError(f"{self} needs lead ≥ 0, trail ≥ 1 or None, and attempts ≥ 1.")

    def decide(self, outcomes: Iterable[bool]) -> Decision:
        """What follows from one candidate's check runs so far, True being a pass."""
        margin = 0
        for passed in outcomes:
            if margin >= self.lead:
                break
            margin += 1 if passed else -1
            if not passed and (self.trail is None or margin <= -self.trail):
                return "reject"
        return "accept" if margin >= self.lead else "continue"

    def __str__(self) -> str:
        if self.lead == 0:
            return "no check"
        if self.trail is None:
            return f"pass {self.lead} of {self.lead}"
        return f"lead by {self.lead}, drop at -{self.trail}"
