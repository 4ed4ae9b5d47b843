import asyncio
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.core.calls import Embed, Prompt
from ringtrue.core.errors import InputError, Stopped
from ringtrue.core.ledger import Spend
from ringtrue.core.model import Price
from ringtrue.providers import budget
from ringtrue.providers.budget import Limits, effective_limits, estimate
from ringtrue.providers.gateway import Gateway
from tests.providers.doubles import Echo, MemoryLog, rows, run

DEAR = Price(1000, 1000)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    limits=st.builds(
        Limits,
        max_cost=st.none() | st.floats(0, 0.5),
        max_calls=st.none() | st.integers(0, 40),
        max_total_tokens=st.none() | st.integers(0, 500),
    ),
    concurrency=st.integers(1, 20),
    batch_size=st.integers(1, 5),
)
def test_limits_are_never_passed_and_stop_only_what_cannot_fit(limits, concurrency, batch_size):
    log, requests = MemoryLog(), rows(30, max_tokens=4)
    models = [Echo(price=DEAR, batch_size=batch_size), Echo(price=DEAR, name="other")]

    async def main():
        gateway = Gateway(log, limits, concurrency=concurrency)
        calls = [gateway.call(model, requests, "test") for model in models]
        return await asyncio.gather(*calls, return_exceptions=True)

    asyncio.run(main())
    resumed, spent = asyncio.run(main()), log.spend()
    assert sum(len(model.asked) for model in models) == spent.calls
    most = sum(models[0].most_tokens(requests[-1]))
    checks = [
        (limits.max_cost, spent.cost, most / 1000),
        (limits.max_calls, spent.calls, 1),
        (limits.max_total_tokens, spent.tokens, most),
    ]
    checks = [check for check in checks if check[0] is not None]
    assert all(used <= limit + 1e-9 for limit, used, _ in checks)
    assert all(isinstance(result, list | Stopped) for result in resumed)
    assert spent.calls == 60 or any(used + more > limit for limit, used, more in checks)


@pytest.mark.parametrize(
    ("limits", "option"),
    [
        (Limits(max_cost=0.1), "--max-cost"),
        (Limits(max_calls=3), "--max-calls"),
        (Limits(max_total_tokens=100), "--max-total-tokens"),
    ],
)
def test_a_stop_names_its_option_and_a_higher_limit_goes_on(limits, option):
    model, log = Echo(price=DEAR), MemoryLog()
    with pytest.raises(Stopped, match=option):
        run(model, rows(20, max_tokens=4), log, limits)
    assert 0 < len(log.calls) < 20
    run(model, rows(20, max_tokens=4), log, Limits(max_calls=20))
    assert len(model.asked) == 20


def test_a_money_limit_needs_a_price():
    with pytest.raises(InputError, match=r"price: \{input"):
        effective_limits(Limits(max_cost=1), [Echo(price=DEAR), Echo()])


def test_only_hosted_models_get_a_default_cap():
    priced, unpriced = Echo(hosted=True, price=DEAR), Echo(hosted=True)
    assert effective_limits(Limits(), [Echo()]) == Limits()
    assert effective_limits(Limits(), [priced]).max_cost == budget.DEFAULT_COST
    assert effective_limits(Limits(max_cost=50), [priced]) == Limits(max_cost=50)
    assert effective_limits(Limits(), [unpriced]).max_unpriced_tokens == budget.DEFAULT_TOKENS
    assert effective_limits(Limits(max_total_tokens=9), [unpriced]) == Limits(max_total_tokens=9)


def test_free_tokens_do_not_eat_the_default_cap_and_resume_keeps_it(monkeypatch):
    monkeypatch.setattr(budget, "DEFAULT_TOKENS", 100)
    local, hosted, log = Echo(name="local", price=Price(0, 0)), Echo(hosted=True), MemoryLog()
    limits = effective_limits(Limits(), [local, hosted])
    run(local, rows(50), log, limits)
    for _ in range(2):
        with pytest.raises(Stopped, match="--max-total-tokens"):
            run(hosted, rows(50, max_tokens=4), log, limits)
        assert len(hosted.asked) == 7


def test_money_is_remembered_beside_an_unknown_price_and_when_one_is_given_later():
    log, priced = MemoryLog(), Echo(name="priced", price=DEAR)
    run(Echo(), rows(3), log)
    run(priced, rows(3), log)
    with suppress(Stopped):
        run(later := Echo(price=DEAR), rows(9, max_tokens=4), log, Limits(max_cost=0.1))
    # Six calls of $0.012 leave room to reserve $0.025 once.
    assert len(later.asked) == 1


@pytest.mark.parametrize("value", [-1, float("nan")])
def test_a_senseless_limit_is_refused(value):
    with pytest.raises(InputError, match="--max-cost"):
        Limits(max_cost=value)


def test_an_estimate_makes_no_call():
    model = Echo(price=DEAR)
    assert estimate(model, rows(5, max_tokens=8)) == Spend(5, 10, 40, pytest.approx(0.05))
    assert estimate(Echo(), rows(5)).cost is None
    assert model.asked == []


def test_free_embeddings_meet_no_limit_and_paid_ones_do():
    requests, limits = [Embed(Prompt(f"row {i}")) for i in range(3)], Limits(max_calls=0)
    model = Echo(abilities=frozenset({"embed"}), price=Price(0, 0))
    model.embed = model.generate
    assert len(run(model, requests, limits=limits)) == 3
    assert estimate(model, requests) == Spend()
    model.price = DEAR
    assert estimate(model, requests).calls == 3
    with pytest.raises(Stopped, match="--max-calls"):
        run(model, requests, limits=limits)
