"""What a debate is about, and what it leaves behind."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import isclose
from typing import NamedTuple


class Question(NamedTuple):
    text: str
    passage: str = ""
    """Only the debaters see it."""
    proposition: str = ""
    rival: str = ""


class Turn(NamedTuple):
    seat: int
    round: int
    """From 1."""
    text: str
    answer: str | None
    """Canonical, so that equal answers are equal strings. None is an abstention."""
    status: str = "ok"
    """ok, cut off, refused, too long, unreadable, or rejected by the gate."""
    claim: str = ""
    """What the seat was told to argue, if it was given a side."""
    shown: str | None = None
    """The answer as it was written."""


class Decision(NamedTuple):
    answer: str | None
    confidence: float | None = None
    """The answer's share of the votes or of the judge's belief. It is not calibrated."""
    status: str = "ok"
    """ok, tie, no vote, no consensus, no verdict or rejected."""
    reason: str = ""


def winner(support: Mapping[str, float], reason: str, total: float | None = None) -> Decision:
    """The answer with most support. A tie gives the earliest of the tied, and says so."""
    if not any(support.values()):
        return Decision(None, None, "no vote", "no valid vote")
    most = max(support.values())
    first, *tied = [answer for answer, share in support.items() if isclose(share, most)]
    confidence = round(most / (total or sum(support.values())), 4)
    return Decision(first, confidence, "tie" if tied else "ok", reason)


def count(votes: Iterable[str | None]) -> Decision:
    """An abstention is never a vote, but it lowers the winner's share."""
    votes = list(votes)
    tally = Counter(vote for vote in votes if vote is not None)
    most = max(tally.values(), default=0)
    return winner(tally, f"{most} of {len(votes)} votes", len(votes))
