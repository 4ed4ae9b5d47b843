"""How agents reach models."""

from collections.abc import Sequence
from typing import Protocol

from ringtrue.core.calls import Reply, Request
from ringtrue.core.model import Model


class Caller(Protocol):
    async def __call__(
        self, model: Model, requests: Sequence[Request], purpose: str
    ) -> list[Reply]:
        """Replies in order, through the gateway. `purpose` names them in the log and the bar."""
