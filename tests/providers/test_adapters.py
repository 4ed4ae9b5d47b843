"""The real SDKs against the loopback server."""

import asyncio
import math
import time
from email.utils import formatdate

import pytest

from ringtrue.core.calls import Embed, Generate, Prompt, Score
from ringtrue.core.errors import InputError, Stopped, Unsupported
from ringtrue.providers import openai as openai_adapter
from ringtrue.providers.budget import Limits
from ringtrue.providers.rejections import Rejection
from ringtrue.providers.specs import ModelSettings, resolve
from tests.loopback import FAULTS, Answer, Error, Loopback, flaky
from tests.providers.doubles import MemoryLog, rows, run

SERVERS = ["vllm", "sglang", "llamacpp", "ollama", "openrouter"]
PROTOCOLS = ["openai", "anthropic", "langchain:openai"]
TOP = {"Yes": -0.2, " yes": -2.0, "No": -3.0}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-tests")


def serve(source, **settings):
    return Loopback(source.removeprefix("langchain:"), **settings)


def model_at(server, source=None, **settings):
    named = {"m": ModelSettings(spec=f"{source or server.service}:any", **settings)}
    return resolve("m", base_url=server.url, named=named)


@pytest.mark.parametrize("source", PROTOCOLS + SERVERS)
def test_replies_stops_limits_and_refusals(source):
    def answer(seen):
        return Answer("no", refused=True) if seen.text == "vile" else "one two\nthree END four"

    prompt = Prompt("ask", "be brief", (("q", "a"),))
    requests = [
        Generate(prompt),
        Generate(prompt, stop=("END", "\n")),
        Generate(prompt, max_tokens=1),
        Generate(Prompt("vile")),
        Generate(Prompt("word " * 600)),
    ]
    with serve(source, answer=answer, window=500, efforts=()) as server:
        replies = run(model_at(server, source, window=500), requests)
    assert [(reply.text, reply.finish) for reply in replies] == [
        ("one two\nthree END four", "stop"),
        ("one two", "stop"),
        ("one", "cut off"),
        ("", "refused"),
        ("", "too long"),
    ]
    assert replies[0].tokens_in == 5
    assert ["be brief", "q", "a", "ask"] in [seen.turns for seen in server.calls]


@pytest.mark.parametrize("source", PROTOCOLS)
def test_a_fifth_of_calls_failing_changes_no_output(source):
    injected, failing = set(), flaky(0.2)

    def fault(seen):
        first_of_its_kind = int(seen.text.split()[1]) < len(FAULTS) and seen.attempt == 1
        injected.add(
            kind := FAULTS[int(seen.text.split()[1])] if first_of_its_kind else failing(seen)
        )
        return kind

    with serve(source, efforts=()) as server:
        clean = run(model_at(server, source), rows(50))
    with serve(source, fault=fault, efforts=("none",) if source == "openai" else ()) as server:
        log = MemoryLog()
        rough = run(model_at(server, source), rows(50), log, timeout=0.5)
    assert [(r.text, r.finish) for r in rough] == [(r.text, r.finish) for r in clean]
    assert injected == {None, *FAULTS}
    assert len(log.calls) == 50
    assert {seen.headers["x-stainless-retry-count"] for seen in server.calls} == {"0"}


@pytest.mark.parametrize("source", [*PROTOCOLS, "openrouter"])
@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"key": "another"}, InputError, "did not accept the key"),
        ({"models": ["other"]}, InputError, "not found.*does not exist"),
        ({"fault": lambda seen: "quota"}, Stopped, "out of quota"),
    ],
)
def test_lasting_failures_are_not_retried(source, settings, error, message):
    with serve(source, **settings) as server, pytest.raises(error, match=message):
        run(model_at(server, source), rows(50), concurrency=2)
    assert len(server.calls) <= 2


@pytest.mark.parametrize("source", PROTOCOLS)
def test_a_reply_that_stays_empty_ends_empty_with_every_try_counted(source):
    with serve(source, fault=lambda seen: "empty", efforts=()) as server:
        (reply,) = run(model_at(server, source), rows(1))
    assert (reply.text, reply.finish) == ("", "stop")
    assert reply.tokens_in == 2 * sum(seen.status == 200 for seen in server.calls) == 12


@pytest.mark.parametrize(
    "error",
    [
        Error(400, "The prompt triggered our content management policy", "content_filter"),
        Error(403, "This model requires moderation, and your input was flagged"),
    ],
)
def test_a_filtered_row_is_an_abstention(error):
    with Loopback(fault=lambda seen: error if seen.text == "row 1" else None) as server:
        replies = run(model_at(server), rows(3))
    assert [reply.finish for reply in replies] == ["stop", "refused", "stop"]


def test_an_upstream_failure_inside_a_200_is_retried():
    error = Error(200, "Provider returned error")
    with Loopback("openrouter", fault=lambda seen: error if seen.attempt == 1 else None) as server:
        assert run(model_at(server), rows(1))[0].text == "echo row 0"


def test_concurrency_falls_to_what_the_service_takes():
    with Loopback(capacity=4, latency=0.02) as server:
        run(model_at(server), rows(120), concurrency=32)
    later = server.calls[len(server.calls) // 2 :]
    assert sum(seen.status == 429 for seen in later) < 0.4 * len(later)


def test_retry_after_in_each_of_its_forms():
    def wait(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return Rejection.read(429, {}, named).retry_after

    assert wait(retry_after="2") == 2
    assert wait(retry_after="2", retry_after_ms="1500") == 1.5
    assert 25 < wait(retry_after=formatdate(time.time() + 30, usegmt=True)) <= 30
    assert wait(retry_after="soon") is wait(retry_after="nan") is wait() is None


@pytest.mark.parametrize("temperature", [None, 0, 1])
@pytest.mark.parametrize("source", ["openai", "langchain:openai", *SERVERS])
def test_top_logprobs_are_the_models_own(source, temperature):
    answer = Answer("Yes", TOP | {"absent": -math.inf})
    efforts = ("none",) if source == "openai" else ()
    with serve(source, answer=lambda seen: answer, efforts=efforts) as server:
        requests = rows(1, top_logprobs=True, temperature=temperature)
        (reply,) = run(model_at(server, source), requests)
    assert reply.tokens == (("Yes", TOP),)


@pytest.mark.parametrize(
    ("source", "settings", "asked"),
    [
        ("openai", {"service": "transformers"}, {"top_logprobs": True}),
        ("vllm", {"service": "transformers"}, {"top_logprobs": True}),
        ("openai", {"efforts": ["low"]}, {"top_logprobs": True}),
        ("openai", {"efforts": ["low"]}, {"temperature": 0.5}),
        ("langchain:openai", {}, {"temperature": 0.5}),
        ("anthropic", {"service": "anthropic", "lacks": ["temperature"]}, {"temperature": 0}),
        ("openrouter", {"service": "openrouter", "lacks": ["logprobs"]}, {"top_logprobs": True}),
        ("openrouter", {"service": "openrouter", "lacks": ["temperature"]}, {"temperature": 0}),
    ],
)
def test_a_setting_that_is_rejected_or_ignored_is_refused(source, settings, asked):
    with Loopback(**settings) as server:
        model = model_at(server, source)
        with pytest.raises(Unsupported) as caught:
            run(model, rows(3, **asked))
        assert [caught.value.ability] == list(asked)
        assert caught.value.ability not in model.abilities
        assert run(model, rows(1))[0].text == "echo row 0"


@pytest.mark.parametrize("source", ["openai", "langchain:openai"])
def test_a_model_that_must_reason_gets_room_within_the_budget(source):
    log = MemoryLog()
    with Loopback(efforts=["low"]) as server:
        replies = run(model_at(server, source), rows(5, max_tokens=4))
        assert [reply.text for reply in replies] == [f"echo row {i}" for i in range(5)]
        with pytest.raises(Stopped):
            run(model_at(server, source), rows(5, max_tokens=4), log, Limits(max_total_tokens=200))
    assert log.spend().tokens <= 200


def test_a_named_effort_and_reply_limit_are_sent_or_refused():
    with Loopback() as server:
        run(model_at(server, reasoning_effort="high", reply_limit=999), rows(1))
        with pytest.raises(InputError, match="Supported values"):
            run(model_at(server, reasoning_effort="utmost"), rows(1))
    body = server.calls[0].body
    assert (body["reasoning_effort"], body["max_completion_tokens"]) == ("high", 999)


def test_thinking_aloud_is_not_the_reply():
    with Loopback("vllm", answer=lambda seen: "<think> hm no\n </think> yes") as server:
        (reply,) = run(model_at(server), rows(1, max_tokens=2, stop=("\n",), top_logprobs=True))
    assert (reply.text, [choice.token for choice in reply.tokens]) == ("yes", [" yes"])


def test_llama_cpp_samples_without_its_own_cuts_and_each_draw_has_a_seed():
    with Loopback("llamacpp") as server:
        run(model_at(server), rows(2, temperature=1) + rows(2, temperature=1, draw=2**62))
    assert {(s.body["top_k"], s.body["top_p"], s.body["min_p"]) for s in server.calls} == {
        (0, 1, 0)
    }
    assert len({seen.body["seed"] for seen in server.calls}) == 4


def test_ollama_never_answers_a_cut_prompt():
    with Loopback("ollama", window=4096) as server:
        replies = run(model_at(server), [Generate(Prompt(word * 4500)) for word in ("word ", "7 ")])
    assert [(reply.finish, reply.text) for reply in replies] == [("too long", "")] * 2
    assert len(server.calls) == 1


@pytest.mark.parametrize("lacks", [[], ["chat_template"]])
def test_vllm_scores_whole_options(lacks):
    def byte_logprob(before, byte):
        return -((len(before) * 7 + byte) % 11) / 10

    prompt, options = Prompt("text", "rules"), ("sport", "space", "spa")
    with Loopback("vllm", byte_logprob=byte_logprob, lacks=lacks, window=900) as server:
        model = model_at(server)
        (reply,) = run(model, [Score(prompt, options)])
    start = b"\0" + (prompt.document.encode() if lacks else b"rules|text|")
    wholes = [start + (b" " if lacks else b"") + option.encode() for option in options]
    exact = [sum(byte_logprob(w[:i], w[i]) for i in range(len(start), len(w))) for w in wholes]
    assert reply.logprobs == pytest.approx(exact)
    assert (reply.tokens_out, model.window, "generate" in model.abilities) == (3, 900, not lacks)


def test_scoring_is_claimed_only_where_it_works():
    request = Score(Prompt("text"), ("a", "b"))
    for server in (Loopback("transformers"), Loopback("vllm", lacks=["echo"])):
        with server, pytest.raises(Unsupported, match="score"):
            run(model_at(server, "vllm"), [request])


def test_anthropic_writes_each_prefix_once_before_the_fan_out():
    prompts = [Prompt(f"row {i}", f"rules {i % 2}", (("q", ""),)) for i in range(20)]
    with Loopback("anthropic", latency=0.03) as server:
        replies = run(model_at(server), [Generate(prompt) for prompt in prompts])
    assert sorted((r.cache_written, r.cache_read) for r in replies) == [(0, 4)] * 18 + [(4, 0)] * 2
    assert {reply.tokens_in for reply in replies} == {6}
    assert max(seen.in_flight for seen in server.calls) > 2


@pytest.mark.parametrize("source", ["openai", "ollama"])
def test_embeddings(source):
    with Loopback(source, fault=flaky(0.3, ["empty", "cut"])) as server:
        model = resolve(f"{source}:any", base_url=server.url, embedding=True)
        replies = run(model, [Embed(Prompt(text)) for text in ("a", "b", "")])
    assert len({reply.vector.tobytes() for reply in replies}) == 3


@pytest.mark.parametrize(
    ("service", "ending"),
    [("vllm", ""), ("vllm", "/v1/"), ("vllm", "/v1/chat/completions"), ("anthropic", "/v1")],
)
def test_addresses_as_people_paste_them(service, ending):
    with Loopback(service) as server:
        model = resolve(f"{service}:any", base_url=f" http://127.0.0.1:{server.port}{ending}")
        assert run(model, rows(1))[0].text == "echo row 0"


def test_a_server_that_is_not_running_is_named_at_once(monkeypatch):
    monkeypatch.setattr(openai_adapter, "PROBE_WAIT", 0.001)
    with Loopback("llamacpp") as server:
        model = model_at(server)
    with pytest.raises(InputError, match="Start the server"):
        asyncio.run(model.open())


def test_calls_that_reveal_an_ignored_setting_count_as_spent():
    log = MemoryLog()
    with Loopback("transformers") as server:
        for _ in range(2):
            with pytest.raises(Unsupported):
                run(model_at(server, "openai"), rows(9, top_logprobs=True), log, concurrency=2)
    assert log.spend().calls == len(server.calls) > 1


@pytest.mark.parametrize("source", ["openai", "vllm"])
def test_transformers_serve_is_told_to_sample_and_no_other_server_is(source):
    for service, told in [("transformers", [False, True, True]), (source, [False] * 3)]:
        with Loopback(service) as server:
            for temperature in (0, 0.7, None):
                run(model_at(server, source), rows(1, temperature=temperature))
        served = [seen.body for seen in server.calls if seen.status == 200]
        assert ["do_sample" in body.get("generation_config", "") for body in served] == told


def test_an_empty_reply_is_still_paid_for_when_the_run_stops_before_its_retry():
    log = MemoryLog()
    server = Loopback(fault=lambda seen: "empty" if seen.attempt == 1 else "quota")
    with server, pytest.raises(Stopped):
        run(model_at(server), rows(1), log)
    assert log.spend().calls == 1
    assert log.spend().tokens_in > 0
