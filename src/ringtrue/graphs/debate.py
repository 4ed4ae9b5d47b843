"""The debate graph: all opening votes, then the disputed questions a few at a time."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer, interrupt

from ringtrue.graphs.debate_session import Session
from ringtrue.graphs.nodes import Graph, Nodes, Update, Work
from ringtrue.graphs.sampler import SamplerInput, SamplerOutput

Ask = Callable[[dict[str, str]], Awaitable[str]]
# Each pass decides a question or hears a person, so the graph ends without a limit's help.
_NO_LIMIT = 2**31 - 1


class Debating(Work, Protocol):
    @property
    def session(self) -> Session: ...


class DebateState(SamplerOutput, total=False):
    decided: int
    waiting: bool
    done: bool


async def _interrupt(request: dict[str, str]) -> str:
    return str(interrupt(request))


def debate_graph(
    open_work: Callable[[Mapping[str, Any]], Awaitable[Debating]],
    checkpointer: Checkpointer = None,
    ask: Ask = _interrupt,
) -> Graph:
    """`ask` gets a person's reply. A run that was reopened plays its logged turns again."""

    def cursor(session: Session) -> Update:
        waiting = session.waiting is not None
        return {"decided": session.decided, "waiting": waiting, "done": session.done}

    async def opening(work: Debating, _: SamplerInput) -> Update:
        await work.session.advance(0)
        return cursor(work.session)

    async def debate(work: Debating, state: DebateState) -> Update:
        await work.session.advance(state["decided"] + 1)
        return cursor(work.session)

    async def person(work: Debating, state: DebateState) -> Update:
        session = work.session
        await session.advance(state["decided"] + 1)
        if session.waiting:
            session.hear(await ask(session.waiting.shown))
        return cursor(session)

    async def catch_up(work: Debating, state: DebateState) -> None:
        await work.session.advance(state["decided"])

    def onward(state: DebateState) -> str:
        return "finish" if state["done"] else "person" if state["waiting"] else "debate"

    nodes = Nodes(open_work)
    graph = StateGraph(DebateState, input_schema=SamplerInput, output_schema=SamplerOutput)
    graph.add_node("opening", nodes.first(opening), input_schema=SamplerInput)
    graph.add_node("debate", nodes.node(debate))
    graph.add_node("person", nodes.node(person))
    graph.add_node("finish", nodes.last(catch_up))
    graph.add_edge(START, "opening")
    graph.add_conditional_edges("opening", onward, ["debate", "person"])
    graph.add_conditional_edges("debate", onward, ["debate", "person", "finish"])
    graph.add_conditional_edges("person", onward, ["debate", "finish"])
    graph.add_edge("finish", END)
    return graph.compile(checkpointer, name="debate").with_config(recursion_limit=_NO_LIMIT)
