import subprocess
import sys

import pytest
from pydantic import ValidationError

from ringtrue.core.calls import Reply
from ringtrue.core.errors import InputError
from ringtrue.core.model import Model, Price
from ringtrue.providers.specs import ModelSettings, resolve


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("opnai:x", {}, "Did you mean openai:"),
        ("some-model", {}, "SOURCE:NAME"),
        ("openai:", {}, "lacks a name"),
        ("langchain:x", {}, "langchain:PROVIDER:NAME"),
        ("anthropic:x", {"embedding": True}, "cannot embed"),
        ("vllm:x", {"base_url": "localhost:8000"}, "not a URL"),
        ("vllm:x", {"base_url": "http://localhost:port"}, "not a URL"),
        ("a", {"named": {"a": ModelSettings(spec="local:x", reply_limit=5)}}, "Remove reply_limit"),
        ("judg", {"named": {"judge": ModelSettings(spec="vllm:x")}}, "Did you mean judge"),
        (7, {}, "not a int"),
    ],
)
def test_bad_specs_say_what_to_write(spec, options, message):
    with pytest.raises(InputError, match=message):
        resolve(spec, **options)


def test_a_name_may_hold_colons_and_slashes():
    assert resolve(" Ollama: org/llama:8b ").name == "ollama:org/llama:8b"


def test_models_that_may_answer_differently_have_different_names():
    variants = [{}, {"reply_limit": 9}, {"reasoning_effort": "low"}, {"extra_body": {"top_k": 5}}]
    variants += [{"base_url": f"http://{place}/v1"} for place in ("a:1", "a:2", "a:1/x", "a:1/y")]
    named = {str(i): ModelSettings(spec="vllm:m", **more) for i, more in enumerate(variants)}
    assert len({resolve(name, named=named).name for name in named}) == len(variants)


def test_a_new_key_price_or_concurrency_keeps_the_logged_calls():
    changed = ModelSettings(
        spec="vllm:m", base_url="http://u:new@a:1/?key=new", price=Price(1, 2), concurrency=3
    )
    first = ModelSettings(spec="vllm:m", base_url="http://u:old@a:1/v1?key=old")
    assert {resolve("m", named={"m": each}).name for each in (first, changed)} == {"vllm:m@a:1"}


@pytest.mark.parametrize(
    "fields",
    [
        {"api_key": "sk-secret"},
        {"key_variable": "sk-secret"},
        {"price": {"input": -1, "output": 1}},
        {"concurrency": 0},
        {"extra_body": {"n": 5}},
    ],
)
def test_bad_settings_are_refused_without_repeating_them(fields):
    with pytest.raises(ValidationError) as caught:
        ModelSettings(spec="openai:x", **fields)
    assert "sk-secret" not in str(caught.value)


def test_prices_are_published_given_or_unknown():
    from genai_prices import Usage, calc_price

    reply = Reply(tokens_in=1000, tokens_out=100, cache_read=600, cache_written=100)
    usage = Usage(
        input_tokens=1000, output_tokens=100, cache_read_tokens=600, cache_write_tokens=100
    )
    published = calc_price(usage, "claude-haiku-4-5", provider_id="anthropic").total_price
    assert resolve("anthropic:claude-haiku-4-5").cost(reply) == float(published) > 0
    assert resolve("openai:unheard-of").cost(reply) is None
    given = ModelSettings(spec="anthropic:claude-haiku-4-5", price={"input": 1, "output": 10})
    assert resolve("m", named={"m": given}).cost(reply) == 0.002


def test_nameless_classes_of_a_users_own_do_not_share_calls():
    class One(Model): ...

    class Two(Model): ...

    assert resolve(One()).name != resolve(Two()).name


def test_importing_the_gateway_loads_no_sdk():
    code = (
        "import sys, ringtrue.providers.specs, ringtrue.providers.gateway;"
        "assert not {'openai', 'anthropic', 'langchain_core', 'torch'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_server_that_moves_keeps_its_logged_calls():
    here, there = (resolve("vllm:m", base_url=f"http://127.0.0.1:{port}") for port in (1, 2))
    assert here.name == there.name
