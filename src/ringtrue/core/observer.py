"""How a run tells whoever is watching what it is doing."""

from typing import Protocol


class Observer(Protocol):
    def started(self, run: str) -> None: ...

    def expect(self, purpose: str, count: int) -> None:
        """`count` more calls or rounds of this purpose are about to be made."""

    def advance(self, purpose: str, count: int) -> None: ...

    def say(self, text: str, heading: str = "") -> None:
        """Show a notice, or under a heading, something that a model wrote."""

    def close(self) -> None: ...
