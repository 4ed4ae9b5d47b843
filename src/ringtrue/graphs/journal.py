"""Running a coroutine inside a user's graph, so that it survives an interrupt.

LangGraph runs an interrupted node again from its first line. So the coroutine does nothing itself:
it awaits `Effect`s, a small subgraph performs one in each step, and the user's checkpointer keeps
the results. After a resume, a fresh coroutine is fed those results and goes on from there.
"""

import operator
import secrets
from collections.abc import Awaitable, Callable, Coroutine, Generator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph

from ringtrue.core.errors import RingtrueError
from ringtrue.graphs.host import storable
from ringtrue.graphs.nodes import Graph, _Node

_KEY = "__ringtrue_journal"
_NO_RECURSION_LIMIT = 2**62
_held: dict[str, Any] = {}
"""Results that a checkpointer cannot keep. They serve a resume in this process."""


@dataclass(frozen=True)
class Effect:
    """Both forms take the step's config. A sync graph's code stays in the caller's thread."""

    here: Callable[[RunnableConfig], Any]
    awaited: Callable[[RunnableConfig], Awaitable[Any]]

    def __await__(self) -> Generator["Effect", Any, Any]:
        return (yield self)


class _State(TypedDict):
    entries: Annotated[list[dict[str, Any]], operator.add]
    done: bool


class Journal:
    def __init__(self, work: Coroutine[Any, Any, None], config: RunnableConfig) -> None:
        self._work, self._outer, self._fed = work, config, 0
        self._next: Effect | None = work.send(None)
        self._tokens: list[str] = []
        self.resumed = False
        """The effect under way may have been begun before."""

    def run(self) -> None:
        self._finish(_graph().invoke({"entries": []}, self._config()))

    async def arun(self) -> None:
        self._finish(await _graph().ainvoke({"entries": []}, self._config()))

    def _config(self) -> RunnableConfig:
        settings = {**self._outer.get("configurable", {}), _KEY: self}
        return {**self._outer, "configurable": settings, "recursion_limit": _NO_RECURSION_LIMIT}

    def _finish(self, state: Any) -> None:
        self._catch_up(state)
        for token in self._tokens:
            _held.pop(token, None)

    def _catch_up(self, state: _State) -> None:
        self.resumed = self._fed < len(state["entries"])
        for entry in state["entries"][self._fed :]:
            if "held" in entry and entry["held"] not in _held:
                raise RingtrueError(
                    "This gate cannot resume in a new process: the checkpointer could not keep "
                    "its snapshot or update. Use text, bytes, numbers, lists and dicts."
                )
            self._feed(entry)

    def _feed(self, entry: dict[str, Any]) -> None:
        self._fed += 1
        self._tokens += [entry["held"]] if "held" in entry else []
        try:
            self._next = self._work.send(
                _held[entry["held"]] if "held" in entry else entry["value"]
            )
        except StopIteration:
            self._next = None

    def _begin(self, state: _State, config: RunnableConfig) -> tuple[Effect, RunnableConfig]:
        self._catch_up(state)
        assert self._next is not None
        # The user's own limit must still stop a subgraph of theirs that loops.
        own: RunnableConfig = {**config, "recursion_limit": self._outer.get("recursion_limit", 25)}
        return self._next, own

    def _end(self, value: Any, config: RunnableConfig) -> dict[str, Any]:
        entry = {"value": value}
        if not storable(value, config):
            entry = {"held": secrets.token_hex()}
            _held[entry["held"]] = value
        self._feed(entry)
        return {"entries": [entry], "done": self._next is None}


@cache
def _graph() -> Graph:
    def here(state: _State, config: RunnableConfig) -> dict[str, Any]:
        journal: Journal = config["configurable"][_KEY]
        effect, own = journal._begin(state, config)
        return journal._end(effect.here(own), config)

    async def awaited(state: _State, config: RunnableConfig) -> dict[str, Any]:
        journal: Journal = config["configurable"][_KEY]
        effect, own = journal._begin(state, config)
        return journal._end(await effect.awaited(own), config)

    graph = StateGraph(_State)
    graph.add_node("gate", _Node(here, awaited, name="gate"))
    graph.add_edge(START, "gate")
    graph.add_conditional_edges("gate", lambda s: END if s["done"] else "gate", ["gate", END])
    return graph.compile(name="gate")
