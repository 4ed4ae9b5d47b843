"""What the graphs share: nodes that find their run by its id, and close it when they fail."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, Protocol, TypeVar

from langchain_core.runnables import RunnableLambda
from langgraph.graph.state import CompiledStateGraph
from langsmith import tracing_context

from ringtrue.graphs.bridge import blocking

Graph = CompiledStateGraph[Any, Any, Any, Any]
Update = dict[str, Any]


class Work(Protocol):
    """A run that this process has open."""

    id: str

    async def close(self, error: BaseException | None = None) -> Update:
        """Log how the run ended, release it, and give the graph's output."""


W = TypeVar("W", bound=Work)


class Nodes(Generic[W]):
    """Graph state holds a run id and a cursor. All else is in the log, or rebuilt from it."""

    def __init__(self, open_work: Callable[[Mapping[str, Any]], Awaitable[W]]) -> None:
        """`open_work` reopens the state's `run`, or without one, starts a run on its input."""
        self._open_work = open_work
        self._open: dict[str, W] = {}

    def first(self, action: Callable[[W, Any], Awaitable[Update]]) -> RunnableLambda[Any, Update]:
        """Always a new run, whatever an earlier pass through the graph left in the state."""
        return self._node(action, fresh=True)

    def node(self, action: Callable[[W, Any], Awaitable[Update]]) -> RunnableLambda[Any, Update]:
        return self._node(action, fresh=False)

    def last(self, catch_up: Callable[[W, Any], Awaitable[None]]) -> RunnableLambda[Any, Update]:
        """`catch_up` brings a run that was reopened for this node up to the state's cursor."""

        async def finish(work: W, state: Any) -> Update:
            await catch_up(work, state)
            return await self._open.pop(work.id).close()

        return self.node(finish)

    def _node(
        self, action: Callable[[W, Any], Awaitable[Update]], fresh: bool
    ) -> RunnableLambda[Any, Update]:
        async def run(state: Any) -> Update:
            work = None if fresh else self._open.get(state["run"])
            if work is None:
                work = await self._open_work({**state, "run": None} if fresh else state)
                self._open[work.id] = work
            try:
                return {"run": work.id} | await action(work, state)
            except BaseException as error:
                if self._open.pop(work.id, None):
                    await work.close(error)
                raise

        return _Node(blocking(run), run, name=action.__name__)


class _Node(RunnableLambda[Any, Update]):
    @property
    def deps(self) -> list[Any]:
        """None. LangChain would otherwise parse each node's source to look for them."""
        return []


async def run_graph(graph: Graph, state: Update) -> Update:
    """Run one of our graphs for ourselves: the environment alone cannot turn tracing on."""
    with tracing_context(enabled=False):
        output: Update = await graph.ainvoke(state)
    return output
