"""Limits on money, calls and tokens, checked before each call."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ringtrue.core.calls import Generate, Reply, Request
from ringtrue.core.errors import InputError, Stopped
from ringtrue.core.ledger import CallLog, Spend
from ringtrue.core.model import Model

DEFAULT_COST = 10.0
DEFAULT_TOKENS = 2_000_000
# Sums of floats must not refuse a call that fits the limit exactly.
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Limits:
    """None is no limit."""

    max_cost: float | None = None
    """US dollars."""
    max_calls: int | None = None
    max_total_tokens: int | None = None
    max_unpriced_tokens: int | None = None
    """The default cap on each hosted model of unknown price. `effective_limits` sets it."""

    def __post_init__(self) -> None:
        for name in ("max_cost", "max_calls", "max_total_tokens"):
            value = getattr(self, name)
            if value is not None and (math.isnan(value) or value < 0):
                raise InputError(f"--{name.replace('_', '-')} must be 0 or more, not {value}.")


def effective_limits(limits: Limits, models: Iterable[Model]) -> Limits:
    """The user's `limits`, plus a default cap wherever a hosted model would have none."""
    effective = limits
    for model in models:
        priced = _priced(model)
        if limits.max_cost is not None and not priced:
            raise InputError(
                f"--max-cost needs the price of {model.name}, which is unknown. Name the model "
                "under `models` in a --config file with `price: {input: 0.5, output: 2}` (US "
                "dollars for a million tokens), or limit the run with --max-total-tokens."
            )
        if model.hosted and priced and limits.max_cost is None:
            effective = replace(effective, max_cost=DEFAULT_COST)
        if model.hosted and not priced and limits.max_total_tokens is None:
            effective = replace(effective, max_unpriced_tokens=DEFAULT_TOKENS)
    return effective


def estimate(model: Model, requests: Iterable[Request]) -> Spend:
    """About what `requests` would take, if every reply used all its room and no cache helped."""
    total = Spend(cost=model.cost(Reply()))
    for request in requests:
        tokens_in = sum(model.count_tokens(message.content) for message in request.prompt.messages)
        tokens_out = request.max_tokens if isinstance(request, Generate) else 0
        total += spend_of(model, Reply(tokens_in=tokens_in, tokens_out=tokens_out))
    return total


def spend_of(model: Model, reply: Reply) -> Spend:
    cost = model.cost(reply)
    if cost == 0 and model.abilities == {"embed"}:
        # Users read calls and tokens as their language model's.
        return Spend()
    return Spend(1, reply.tokens_in, reply.tokens_out, cost)


class Budget:
    """What has been spent, plus the most that the calls in flight could still spend."""

    def __init__(self, limits: Limits, log: CallLog) -> None:
        self._limits = limits
        self._unlimited = limits == Limits()
        self._holds = 0
        spent = log.spend()
        self._calls, self._tokens, self._cost = spent.calls, spent.tokens, spent.cost or 0.0
        self._model_tokens = Counter[str]()
        self._unpriced: dict[str, Spend] = {}
        if spent.cost is None:
            for name, share in log.spend_by_model().items():
                self._model_tokens[name] = share.tokens
                self._cost += share.cost or 0.0
                if share.cost is None:
                    self._unpriced[name] = share

    def reserve(self, model: Model, request: Request) -> Spend | None:
        """Hold the most that a call can take. None: ask again when another hold has settled."""
        if self._unlimited:
            return self._hold(model, Spend())
        if earlier := self._unpriced.pop(model.name, None):
            # The run may have been resumed with a price that it lacked before.
            tokens = Reply(tokens_in=earlier.tokens_in, tokens_out=earlier.tokens_out)
            self._cost += model.cost(tokens) or 0.0
        tokens_in, tokens_out = model.most_tokens(request)
        # Writing to a cache is the dearest way to read a prompt.
        worst = Reply(tokens_in=tokens_in, tokens_out=tokens_out, cache_written=tokens_in)
        return self._hold(model, spend_of(model, worst))

    def _hold(self, model: Model, amount: Spend) -> Spend | None:
        if amount.calls and (obstacle := self._obstacle(model, amount)):
            if self._holds:
                return None
            raise Stopped(obstacle)
        self._holds += 1
        self.charge(model, amount)
        return amount

    def release(self, model: Model, held: Spend) -> None:
        self._holds -= 1
        self.charge(model, held, sign=-1)

    def charge(self, model: Model, amount: Spend, sign: int = 1) -> None:
        self._calls += sign * amount.calls
        self._tokens += sign * amount.tokens
        self._cost += sign * (amount.cost or 0.0)
        self._model_tokens[model.name] += sign * amount.tokens

    def _obstacle(self, model: Model, more: Spend) -> str | None:
        limits = self._limits
        if limits.max_calls is not None and self._calls + more.calls > limits.max_calls:
            return f"The limit of {limits.max_calls:,} calls is reached. Raise --max-calls."
        cap = limits.max_total_tokens
        if cap is not None and self._tokens + more.tokens > cap:
            return (
                f"The next call could pass the limit of {cap:,} tokens ({self._tokens:,} used, "
                f"up to {more.tokens:,} more). Raise --max-total-tokens."
            )
        dollars = limits.max_cost
        if dollars is not None and more.cost and self._cost + more.cost > dollars + _ROUNDING:
            return (
                f"The next call could pass the limit of ${dollars:g} (${abs(self._cost):.4f} "
                f"spent, up to ${more.cost:.4f} more). Raise --max-cost."
            )
        cap = limits.max_unpriced_tokens
        capped = model.hosted and more.cost is None
        if cap is not None and capped and self._model_tokens[model.name] + more.tokens > cap:
            return (
                f"The next call could pass the default limit of {cap:,} tokens for {model.name}, "
                "whose price is unknown. Set a higher --max-total-tokens."
            )
        return None


def _priced(model: Model) -> bool:
    return model.cost(Reply(tokens_in=1, tokens_out=1)) is not None
