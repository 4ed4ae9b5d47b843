"""The gate around a node or subgraph of the user's, over their state and checkpointer."""

import inspect
import secrets
from dataclasses import asdict, dataclass, replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphBubbleUp, ParentCommand

from ringtrue.core.randomness import seed_for
from ringtrue.graphs import host
from ringtrue.graphs.bridge import blocking
from ringtrue.graphs.gate import Attempt, Gate
from ringtrue.graphs.journal import Effect, Journal
from ringtrue.law.rule import Rule
from ringtrue.verifiers.callable import CallableVerifier, Function
from ringtrue.verifiers.verifier import Candidate, Verdict, Verifier, as_text


@dataclass(frozen=True)
class Guarded:
    name: str
    node: Runnable[Any, Any]
    has_subgraph: bool
    """With a checkpointer it resumes halfway, so its side effects so far must stay."""
    verifier: Verifier
    aliases: dict[str, str]
    """For a parameter of the verifier: "before", "after" or "update"."""
    snapshot: Function | None
    restore: Function | None
    feedback: str | None


class Visit:
    """One pass of the user's graph through the gated node. It also stands in for the verifier."""

    def __init__(self, guarded: Guarded, rule: Rule, state: Any, config: RunnableConfig) -> None:
        self._guarded, self._state, self._config = guarded, state, config
        self.name, self.result = guarded.verifier.name, None
        # A task's namespace is new at each visit, and the same after a resume.
        task = config.get("configurable", {}).get("checkpoint_ns") or secrets.token_hex()
        undo = self._undo if guarded.restore else None
        self.gate = Gate(
            guarded.name, self._propose, self, rule, seed_for(0, task), None, True, undo
        )
        self._from_start = not (guarded.has_subgraph and host.has_checkpointer(config))
        self.journal = Journal(self._run(), config)

    async def _run(self) -> None:
        snapshot = self._guarded.snapshot
        # An entry even with no snapshot, so that a resumed first attempt can tell that it is one.
        self._saved = await (self._call(snapshot, self._state) if snapshot else _NOTHING)
        await self.gate.run()

    async def _propose(self, attempt: Attempt) -> Candidate:
        guarded = self._guarded

        def state() -> Any:
            feedback = {guarded.feedback: attempt.feedback} if guarded.feedback else {}
            copied = host.private(self._state)
            return host.changed(copied, feedback) if feedback else copied

        def here(config: RunnableConfig) -> Any:
            if self.journal.resumed and self._from_start:
                self._restoring().here(config)
            try:
                return guarded.node.invoke(state(), config)
            except BaseException as error:
                if self._must_undo(error):
                    self._restoring().here(config)
                return _handed_over(error)

        async def awaited(config: RunnableConfig) -> Any:
            if self.journal.resumed and self._from_start:
                await self._restoring().awaited(config)
            try:
                return await guarded.node.ainvoke(state(), config)
            except BaseException as error:
                if self._must_undo(error):
                    await self._restoring().awaited(config)
                return _handed_over(error)

        self.result = await Effect(here, awaited)
        return Candidate(None)

    def _must_undo(self, error: BaseException) -> bool:
        """An interrupt leaves the work for a person to see. It is undone on resume."""
        return self._from_start and not isinstance(error, GraphBubbleUp)

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        verifier = self._guarded.verifier

        def here(_: RunnableConfig) -> dict[str, Any]:
            if isinstance(verifier, CallableVerifier) and verifier.timeout is None:
                return asdict(verifier.check_here(self._candidate(), seed, _wait))
            return asdict(blocking(verifier.check)(self._candidate(), seed))

        async def awaited(_: RunnableConfig) -> dict[str, Any]:
            return asdict(await verifier.check(self._candidate(), seed))

        return Verdict(**await Effect(here, awaited))

    def _candidate(self) -> Candidate:
        """Copies, so that a verifier cannot change what is kept."""
        after = host.state_after(self._state, self.result, self._config)
        update = host.private(dict(host.writes(self.result)))
        given = {"before": host.private(self._state), "after": after, "update": update}
        given |= {name: given[meaning] for name, meaning in self._guarded.aliases.items()}
        if isinstance(self._guarded.verifier, CallableVerifier):
            return Candidate(after, given=given)
        only = next(iter(update.values())) if len(update) == 1 else update
        return Candidate(after, as_text(self._state), given=given, shown=as_text(only))

    async def _undo(self, _: Attempt) -> None:
        await self._restoring()

    def _restoring(self) -> Effect:
        restore, snapshot = self._guarded.restore, self._guarded.snapshot
        if restore is None:
            return _NOTHING
        return self._call(restore, self._saved if snapshot else self._state, keep=False)

    def _call(self, hook: Function, main: Any, keep: bool = True) -> Effect:
        def arguments() -> tuple[Any, dict[str, Any]]:
            named = {"state": host.private(self._state)} if len(hook.required) > 1 else {}
            return _own_containers(main) if main is not self._state else host.private(main), named

        def here(_: RunnableConfig) -> Any:
            value = _wait(hook.bound(*arguments())())
            return _own_containers(value) if keep else None

        async def awaited(_: RunnableConfig) -> Any:
            value = await hook(*arguments())
            return _own_containers(value) if keep else None

        return Effect(here, awaited)


async def _nothing(_: RunnableConfig) -> None:
    pass


_NOTHING = Effect(lambda _: None, _nothing)


def _own_containers(value: Any) -> Any:
    """A snapshot must outlast `restore` putting it back in use. Handles stay what they are."""
    if type(value) is dict:
        return {key: _own_containers(item) for key, item in value.items()}
    return type(value)(map(_own_containers, value)) if type(value) in (list, tuple, set) else value


def _wait(result: Any) -> Any:
    async def wait() -> Any:
        return await result

    return blocking(wait)() if inspect.isawaitable(result) else result


def _handed_over(error: BaseException) -> Any:
    """A subgraph's command to its parent is an update like any other, and must be verified."""
    if not isinstance(error, ParentCommand):
        raise error
    return replace(error.args[0], graph=None)
