import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from langsmith import tracing_context
from langsmith.utils import tracing_is_enabled

from ringtrue.core.errors import InputError, Unsupported
from ringtrue.providers.specs import resolve
from tests.loopback import Loopback
from tests.providers.doubles import rows, run


def test_an_object_is_used_without_its_cache_and_is_left_unchanged():
    chat = FakeListChatModel(responses=["a", "b"], cache=InMemoryCache())
    model = resolve(chat)
    replies = run(model, rows(1) + rows(1, draw=1), concurrency=1)
    assert [reply.text for reply in replies] == ["a", "b"]
    assert all(reply.tokens_in and reply.tokens_out for reply in replies)
    assert model.abilities == {"generate"}
    assert isinstance(chat.cache, InMemoryCache)


def test_an_objects_own_retries_are_off_and_its_key_is_hidden():
    with Loopback(key="right", fault=lambda seen: "500" if seen.attempt == 1 else None) as server:
        chat = ChatOpenAI(
            model="any", base_url=server.url, api_key="right", max_retries=5, max_tokens=77
        )
        run(resolve(chat), rows(1))
        wrong = ChatOpenAI(model="any", base_url=server.url, api_key="wrong-but-private")
        with pytest.raises(InputError, match=r"Incorrect API key \[hidden\]"):
            run(resolve(wrong), rows(1))
    assert {seen.headers["x-stainless-retry-count"] for seen in server.calls} == {"0"}
    assert server.calls[0].body["max_completion_tokens"] == 77


def test_objects_at_different_addresses_have_different_names():
    chats = [
        ChatOpenAI(model="m", base_url=f"http://127.0.0.1:{p}", api_key="k") for p in (1, 1, 2)
    ]
    first, same, other = (resolve(chat).name for chat in chats)
    assert first == same != other


def test_a_temperature_that_langchain_would_drop_is_refused():
    with Loopback() as server, pytest.raises(Unsupported, match="leave it out"):
        chat = ChatOpenAI(model="gpt-5", base_url=server.url, api_key="k", use_responses_api=True)
        run(resolve(chat), rows(1, temperature=0.3))
    assert server.seen == []


def test_tracing_is_off_whatever_surrounds_the_call():
    class Telling(FakeListChatModel):
        def _call(self, *args, **kwargs):
            return str(tracing_is_enabled())

    # "local" records runs as tracing does, but sends nothing.
    with tracing_context(enabled="local"):
        assert run(resolve(Telling(responses=[])), rows(1))[0].text == "False"


def test_an_unknown_provider_is_bad_input():
    with pytest.raises(InputError, match="LangChain cannot make"):
        run(resolve("langchain:nobody:any"), rows(1))
