"""Contexts, behaviors and d-policies."""

from collections.abc import Mapping
from typing import NamedTuple

Behavior = str
DPolicy = Mapping[int, Behavior]
"""A behavior for each context, by the context's number. An unanswered context is absent."""


class Context(NamedTuple):
    """A question. In a debate, a question as put to one seat."""

    text: str
    seat: str = ""
    known: Behavior | None = None
    """The user's own answer, which is held fixed and learned from."""


class Draw(NamedTuple):
    behavior: Behavior | None
    """None is an abstention."""
    confidence: float | None = None


def changes(before: DPolicy, after: DPolicy) -> dict[int, Behavior | None]:
    """What turns one d-policy into the other. None removes a context's behavior."""
    changed = {context: now for context, now in after.items() if before.get(context) != now}
    return dict.fromkeys(before.keys() - after.keys()) | changed
