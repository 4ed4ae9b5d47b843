"""A few tiny calls that show what a model really does."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ringtrue.agents.labeller import Labeller
from ringtrue.agents.solver import Solver
from ringtrue.core.caller import Caller
from ringtrue.core.calls import Embed, Generate, Prompt, Request, Score
from ringtrue.core.errors import Unsupported
from ringtrue.core.model import Model, abilities_for

_HELLO = Prompt("Say hello.")
_INVENT = Prompt("Make up a strange name for a boat.", cue="Name:")
_TOKENS, _SOLUTION_TOKENS = 8, 96


class Finding(NamedTuple):
    works: bool
    detail: str = ""


class Probes:
    def __init__(self, call: Caller, model: Model) -> None:
        self._call, self._model = call, model

    async def run(self) -> dict[str, Finding]:
        """Abilities come first: a service may show that it lacks one only when asked."""
        found = {
            "generate": await self.ability(Generate(_HELLO, _TOKENS)),
            "temperature": await self.ability(Generate(_HELLO, _TOKENS, 0.0)),
            "top_logprobs": await self.ability(Generate(_HELLO, _TOKENS, top_logprobs=True)),
            "score": await self.ability(Score(_HELLO, ("Hello", "No"))),
            "features": await self.ability(Score(_HELLO, ("Hello", "No"), features=True)),
        }
        writes, scores = found["generate"].works, found["score"].works
        habits: list[tuple[str, bool, Callable[[], Awaitable[Finding]]]] = [
            ("samples_differ", writes, self._samples_differ),
            ("gives_label", writes or scores, self._gives_label),
            ("gives_answer", writes, self._gives_answer),
        ]
        return found | {name: await ask() if can else Finding(False) for name, can, ask in habits}

    async def ability(self, request: Request) -> Finding:
        if not self._model.abilities.issuperset(abilities_for(request)):
            return Finding(False)
        try:
            (reply,) = await self._call(self._model, [request], "probing")
        except Unsupported as error:
            reason = str(error).removeprefix(f"{self._model.name} ")
            return Finding(False, reason.partition(". Choose another")[0])
        if reply.finish in ("refused", "too long"):
            return Finding(False, f"the probe was {reply.finish}")
        match request:
            case Generate(top_logprobs=True):
                return Finding(bool(reply.tokens))
            case Generate():
                return (
                    Finding(True) if reply.text.strip() else Finding(False, "the reply was empty")
                )
            case Score(features=True) | Embed():
                size = 0 if reply.vector is None else reply.vector.size
                return Finding(bool(size), f"{size:,} numbers")
            case _:
                return Finding(bool(reply.logprobs))

    async def _samples_differ(self) -> Finding:
        temperature = 1.0 if "temperature" in self._model.abilities else None
        requests = [Generate(_INVENT, _TOKENS, temperature, draw=draw) for draw in range(3)]
        texts = {reply.text for reply in await self._call(self._model, requests, "probing")}
        return Finding(len(texts) > 1, f"{len(texts)} distinct of {len(requests)}")

    async def _gives_label(self) -> Finding:
        labels = {"positive": "", "negative": ""}
        labeller = Labeller(self._call, self._model, "What is the sentiment?", labels, 0, 1)
        (status,) = (await labeller.read(["I loved it."], "probing")).statuses
        return Finding(status == "ok", f"from {labeller.evidence}" if status == "ok" else status)

    async def _gives_answer(self) -> Finding:
        solver = Solver(self._call, self._model, "number", max_tokens=_SOLUTION_TOKENS)
        ((solution,),) = await solver.solve(["What is 2 + 3?"], "probing")
        if solution.answer is None:
            return Finding(False, solution.status)
        return Finding(True, f"2 + 3 = {solution.answer}")
