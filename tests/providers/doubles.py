"""A log in memory, a scripted model and a way to run calls from a synchronous test."""

import asyncio
from collections.abc import Sequence

from ringtrue.core.calls import Generate, Prompt, Reply, Request
from ringtrue.core.ledger import Call, Spend
from ringtrue.core.model import Model
from ringtrue.providers.budget import Limits
from ringtrue.providers.gateway import Gateway


class MemoryLog:
    def __init__(self) -> None:
        self.calls: dict[str, Call] = {}
        self.batches: list[list[str]] = []

    def find(self, keys: Sequence[str]) -> dict[str, Reply]:
        return {key: self.calls[key].reply for key in keys if key in self.calls}

    def add(self, calls: Sequence[Call]) -> None:
        assert not any(call.key in self.calls for call in calls), "a call was paid for twice"
        self.calls.update((call.key, call) for call in calls)
        self.batches.append([call.request.prompt.text for call in calls])

    def spend(self) -> Spend:
        return sum(self.spend_by_model().values(), Spend())

    def spend_by_model(self) -> dict[str, Spend]:
        totals: dict[str, Spend] = {}
        for call in self.calls.values():
            spent = Spend(1, call.reply.tokens_in, call.reply.tokens_out, call.cost)
            totals[call.model] = totals.get(call.model, Spend()) + spent
        return totals


class Echo(Model):
    """Repeats the prompt after `delay(request)` seconds, unless `fail(request)` gives an error."""

    name = "echo"
    abilities = frozenset({"generate", "score"})

    def __init__(self, **attributes: object) -> None:
        self.delay = lambda request: 0
        self.fail = lambda request: None
        self.asked: list[str] = []
        self.active = self.peak = 0
        vars(self).update(attributes)

    async def generate(self, request: Request) -> Reply:
        self.asked.append(request.prompt.text)
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            await asyncio.sleep(self.delay(request))
        finally:
            self.active -= 1
        if error := self.fail(request):
            raise error
        return Reply(request.prompt.text, tokens_in=10, tokens_out=2)

    score = generate


def rows(count: int, system: str = "", **settings: object) -> list[Generate]:
    return [Generate(Prompt(f"row {i}", system), **settings) for i in range(count)]


def run(
    model: Model,
    requests: Sequence[Request],
    log: MemoryLog | None = None,
    limits: Limits | None = None,
    **settings: object,
) -> list[Reply]:
    async def main() -> list[Reply]:
        gateway = Gateway(log or MemoryLog(), limits or Limits(), **settings)
        await model.open()
        try:
            return await gateway.call(model, requests, "test")
        finally:
            await gateway.close()
            await model.close()

    return asyncio.run(main())
