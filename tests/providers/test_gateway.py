import asyncio
import time
from collections import Counter

import numpy as np
import pytest

from ringtrue.core.calls import Embed, Generate, Prompt, Reply, Score
from ringtrue.core.errors import InputError, RingtrueError, Stopped, TransientError, Unsupported
from ringtrue.core.ledger import call_key
from ringtrue.core.model import Model
from ringtrue.providers import gateway as gateway_module
from ringtrue.providers import retries
from ringtrue.providers.budget import Limits
from ringtrue.providers.gateway import Gateway
from ringtrue.providers.retries import Throttle
from tests.providers.doubles import Echo, MemoryLog, rows, run


def number(request):
    return int(request.prompt.text.split()[1])


def together(log, *jobs, limits=None):
    """Results and errors of several coroutines, and the calls logged when each ended."""

    async def one(gateway, model, requests):
        try:
            return await gateway.call(model, requests, "test"), len(log.calls)
        except RingtrueError as error:
            return error, len(log.calls)

    async def main():
        gateway = Gateway(log, limits or Limits())
        return await asyncio.gather(*(one(gateway, *job) for job in jobs))

    return asyncio.run(main())


def test_keys_tell_apart_all_that_changes_a_reply():
    prompt = Prompt("a", "s", (("q", "r"),))
    prompts = [prompt, Prompt("a"), Prompt("a", "s"), Prompt("", "sa"), Prompt("a", cue="A:")]
    requests = [Generate(p) for p in prompts] + [Embed(prompt)]
    requests += [Score(prompt, ("x", "y")), Score(prompt, ("xy",)), Score(prompt, ("xy",), True)]
    changes = {"draw": 1, "temperature": 0, "max_tokens": 1, "stop": ("x",), "top_logprobs": True}
    requests += [Generate(prompt, **{name: value}) for name, value in changes.items()]
    assert len({call_key(m, request) for m in "mn" for request in requests}) == 2 * len(requests)
    whole, real = Generate(prompt, temperature=1), Generate(prompt, temperature=1.0)
    assert call_key("m", whole) == call_key("m", real)


def test_replies_keep_their_order_and_concurrency_is_used_but_not_passed():
    model = Echo(delay=lambda request: 0.001 * (number(request) % 5))
    replies = run(model, rows(60), concurrency=7)
    assert [reply.text for reply in replies] == [f"row {i}" for i in range(60)]
    assert model.peak == 7


def test_a_models_own_bound_outranks_the_runs_concurrency():
    model = Echo(max_concurrency=2)
    run(model, rows(10), concurrency=64)
    assert model.peak == 2


def test_a_request_is_paid_for_once_but_each_draw_is_its_own_call():
    model, log, heard = Echo(), MemoryLog(), Counter()
    together(log, (model, rows(5) * 2), (model, rows(6)))
    assert len(model.asked) == 6
    run(model, rows(6) + rows(2, draw=1), log, on_replies=lambda p, n: heard.update({p: n}))
    assert len(model.asked) == 8
    assert heard == {"test": 8}


def test_a_missing_ability_is_refused_before_any_call():
    model = Echo()
    with pytest.raises(Unsupported, match="cannot take a temperature") as caught:
        run(model, rows(3) + rows(1, temperature=0.5))
    assert (caught.value.ability, model.asked) == ("temperature", [])


def test_an_ability_lost_midway_fails_only_those_who_need_it():
    def fail(request):
        if request.top_logprobs:
            model.abilities = frozenset({"generate"})
            return Unsupported("no", "top_logprobs")
        return None

    model = Echo(abilities=frozenset({"generate", "top_logprobs"}), fail=fail)
    needy = [(model, [request]) for request in rows(1500, top_logprobs=True)]
    *refused, (replies, _) = together(MemoryLog(), *needy, (model, rows(20)))
    assert all(isinstance(error, Unsupported) for error, _ in refused)
    assert len(replies) == 20
    assert len(model.asked) <= 20 + model.concurrency


def test_calls_in_flight_are_logged_before_a_fatal_error_reaches_anyone():
    model = Echo(
        delay=lambda request: 0.02 if number(request) else 0,
        fail=lambda request: None if number(request) else InputError("wrong key"),
    )
    results = together(MemoryLog(), *((model, [request]) for request in rows(30)))
    assert [logged for result, logged in results if isinstance(result, InputError)] == [7] * 23
    assert len(model.asked) == 8


def test_cancelling_keeps_what_has_arrived_and_what_soon_will(monkeypatch):
    monkeypatch.setattr(gateway_module, "CLOSING_SECONDS", 0.3)
    model, log = Echo(delay=lambda r: [0, 0, 0.05, 60][number(r) % 4], concurrency=2), MemoryLog()

    async def main():
        gateway = Gateway(log, Limits())
        task = asyncio.create_task(gateway.call(model, rows(50), "test"))
        while len(model.asked) < 4:
            await asyncio.sleep(0)
        task.cancel()
        await gateway.close()
        assert task.cancelled()
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(main())
    assert (log.batches, len(model.asked)) == ([["row 0"], ["row 1"], ["row 2"]], 4)


def test_a_failing_log_or_a_wrong_return_type_is_raised_and_does_not_hang():
    class FullDisk(MemoryLog):
        def add(self, calls):
            raise OSError("disk full")

    class Careless(Model):
        async def generate(self, request):
            return "text"

    with pytest.raises(OSError, match="disk full"):
        run(Echo(), rows(20), FullDisk())
    with pytest.raises(RingtrueError, match="one Reply for each"):
        run(Careless(), rows(2))


def test_prompts_go_out_grouped_by_prefix():
    model = Echo(concurrency=1)
    run(model, [Generate(Prompt(f"{system}{i}", system)) for i in range(3) for system in "ba"])
    assert model.asked == ["a0", "a1", "a2", "b0", "b1", "b2"]


def test_tasks_do_not_grow_with_requests():
    tasks = []
    run(Echo(fail=lambda request: tasks.append(len(asyncio.all_tasks()))), rows(300))
    assert max(tasks) <= Echo.concurrency + 1


def test_batches_gather_all_coroutines_and_hold_one_kind():
    model, log = Echo(batch_size=3), MemoryLog()
    mixed = [Generate(Prompt(t)) if t.islower() else Score(Prompt(t), ("x",)) for t in "aAbBcd"]
    together(log, *((model, [request]) for request in mixed))
    assert log.batches == [list("abc"), list("AB"), ["d"]]


def test_a_resumed_call_forms_the_batches_of_an_unbroken_one():
    requests = [Generate(Prompt(f"row {i}", "ba"[i % 2])) for i in range(11)]
    unbroken, broken = MemoryLog(), MemoryLog()
    run(Echo(batch_size=4), requests, unbroken)
    with pytest.raises(Stopped):
        run(Echo(batch_size=4, fail=lambda r: number(r) == 6 and Stopped("off")), requests, broken)
    run(Echo(batch_size=4), requests, broken)
    assert broken.batches == unbroken.batches
    assert unbroken.batches[0] == ["row 0", "row 1", "row 2", "row 3"]


def test_a_batch_shrinks_to_the_budget_and_is_never_timed():
    log = MemoryLog()
    with pytest.raises(Stopped, match="--max-calls"):
        model = Echo(batch_size=4, delay=lambda request: 0.002)
        run(model, rows(9), log, Limits(max_calls=6), timeout=0.001)
    assert [len(batch) for batch in log.batches] == [4, 2]


def test_vectors_are_finite_float16():
    class Wide(Model):
        abilities = frozenset({"embed"})

        async def embed(self, request):
            return Reply(vector=np.array([0.1, 1e6], dtype=np.float32))

    (reply,) = run(Wide(), [Embed(Prompt("a"))])
    assert reply.vector.tolist() == [float(np.float16(0.1)), 65504]


def test_retry_after_is_honoured():
    times = []

    def fail(request):
        times.append(time.monotonic())
        return TransientError("busy", retry_after=0.1) if len(times) == 1 else None

    run(Echo(fail=fail), rows(1))
    assert times[1] - times[0] >= 0.1


def test_a_wait_of_hours_stops_the_run_at_once():
    model = Echo(fail=lambda request: TransientError("daily limit", retry_after=7200))
    with pytest.raises(Stopped, match="7,200 s"):
        run(model, rows(1))
    assert len(model.asked) == 1


def test_a_long_outage_stops_the_run_and_resume_pays_for_the_rest(monkeypatch):
    monkeypatch.setattr(retries, "OUTAGE", 0.02)
    log, down = MemoryLog(), Echo(fail=lambda r: number(r) >= 5 and TransientError("down"))
    with pytest.raises(Stopped, match=r"keeps failing \(down\)"):
        run(down, rows(100), log)
    assert len(set(down.asked)) <= 5 + down.concurrency
    run(back := Echo(), rows(100), log)
    assert len(back.asked) == 95


def test_the_throttle_cuts_once_for_one_burst_and_recovers():
    async def main():
        throttle = Throttle(10)
        for entered in [await throttle.enter() for _ in range(10)]:
            throttle.leave(entered, answered=False, throttled=True)
        assert throttle.limit == 7
        for _ in range(20):
            throttle.leave(await throttle.enter(), answered=True, throttled=False)
        assert throttle.limit == 10

    asyncio.run(main())
