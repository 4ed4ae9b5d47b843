"""The graph that runs every method: prepare, then propose and record until done."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer

from ringtrue.core.observer import Observer
from ringtrue.core.policy import DPolicy, changes
from ringtrue.core.randomness import seed_for
from ringtrue.graphs.nodes import Graph, Nodes, Update, Work
from ringtrue.methods.method import Method, Problem, State
from ringtrue.storage.log.run import RunLog


class Sampler:
    """One run of one method. `state` is the last d-policy that was recorded."""

    def __init__(
        self,
        method: Method,
        problem: Problem,
        log: RunLog,
        observer: Observer,
        seed: int,
        logged: DPolicy,
    ) -> None:
        """`logged` is the d-policy that the log holds before the method's first."""
        self.method, self._problem, self._log = method, problem, log
        self._observer, self._seed, self._logged = observer, seed, logged
        self.state: State | None = None
        self._proposal: State | None = None
        observer.expect("rounds", method.rounds + 1)

    @property
    def cursor(self) -> int:
        """How many d-policies have been recorded."""
        return 0 if self.state is None else self.state.round + 1

    @property
    def done(self) -> bool:
        return self.state is not None and self.method.done(self.state)

    async def propose(self) -> State:
        if self._proposal is None:
            seed = seed_for(self._seed, self.cursor)
            self._proposal = await (
                self.method.init(self._problem, seed)
                if self.state is None
                else self.method.step(self._problem, self.state, seed)
            )
        return self._proposal

    async def record(self) -> int:
        """Accept the proposal, and give the number of behaviors that it changed."""
        state = await self.propose()
        changed = changes(self._logged, state.policy)
        self._log.record(f"round {state.round}", changed)
        self.state, self._logged, self._proposal = state, state.policy, None
        self._observer.advance("rounds", self.method.rounds + 1 - state.round if self.done else 1)
        return len(changed)


class Sampling(Work, Protocol):
    async def sampler(self) -> Sampler | None:
        """Answer zero-shot and set up the method, once. None when nothing is left to refine."""


class SamplerInput(TypedDict):
    rows: Any


class SamplerOutput(TypedDict, total=False):
    run: str
    predicted: list[str | None]
    confidence: list[float | None]


class SamplerState(SamplerOutput, total=False):
    cursor: int
    changed: int
    done: bool


def sampler_graph(
    open_work: Callable[[Mapping[str, Any]], Awaitable[Sampling]],
    rounds: int,
    checkpointer: Checkpointer = None,
) -> Graph:
    async def at_cursor(work: Sampling, state: SamplerState) -> Sampler:
        """After a restart from a checkpoint, play the logged rounds again."""
        sampler = await work.sampler()
        assert sampler is not None
        while sampler.cursor < state["cursor"]:
            await sampler.record()
        return sampler

    async def prepare(work: Sampling, _: SamplerInput) -> Update:
        return {"cursor": 0, "done": await work.sampler() is None}

    async def propose(work: Sampling, state: SamplerState) -> Update:
        await (await at_cursor(work, state)).propose()
        return {}

    async def record(work: Sampling, state: SamplerState) -> Update:
        sampler = await at_cursor(work, state)
        return {"changed": await sampler.record(), "cursor": sampler.cursor, "done": sampler.done}

    async def catch_up(work: Sampling, state: SamplerState) -> None:
        await (at_cursor(work, state) if state["cursor"] else work.sampler())

    def onward(state: SamplerState) -> str:
        return "finish" if state["done"] else "propose"

    nodes = Nodes(open_work)
    graph = StateGraph(SamplerState, input_schema=SamplerInput, output_schema=SamplerOutput)
    graph.add_node("prepare", nodes.first(prepare), input_schema=SamplerInput)
    graph.add_node("propose", nodes.node(propose))
    graph.add_node("record", nodes.node(record))
    graph.add_node("finish", nodes.last(catch_up))
    graph.add_edge(START, "prepare")
    graph.add_conditional_edges("prepare", onward, ["propose", "finish"])
    graph.add_edge("propose", "record")
    graph.add_conditional_edges("record", onward, ["propose", "finish"])
    graph.add_edge("finish", END)
    return graph.compile(checkpointer, name="sampler").with_config(recursion_limit=2 * rounds + 8)
