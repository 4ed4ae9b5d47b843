import asyncio
import traceback

import pytest

from ringtrue.core.errors import InputError, RingtrueError
from ringtrue.providers.secrets import redact
from ringtrue.providers.specs import ModelSettings, resolve
from tests.loopback import Error, Loopback
from tests.providers.doubles import MemoryLog, rows, run

KEYS = {
    "OPENAI_API_KEY": "openai-0123456789",
    "ANTHROPIC_API_KEY": "anthropic-0123456789",
    "OPENROUTER_API_KEY": "openrouter-0123456789",
    "VLLM_API_KEY": "vllm-0123456789",
    "MINE": "mine-0123456789",
    "OPENAI_ADMIN_KEY": "admin-0123456789",
    "OPENAI_ORG_ID": "org-0123456789",
    "ANTHROPIC_AUTH_TOKEN": "token-0123456789",
    "OPENAI_CUSTOM_HEADERS": "X-Proxy: proxy-0123456789\nauthorization: other-0123456789",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Proxy: gate-0123456789",
}


@pytest.fixture
def keys(monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)


def sent(server):
    values = {v for seen in server.seen for v in seen.headers.values() if "0123456789" in v}
    return {value.removeprefix("Bearer ").partition("-")[0] for value in values}


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize(
    ("source", "variable", "expected"),
    [
        ("vllm", None, {"vllm"}),
        ("ollama", None, set()),
        ("llamacpp", "MINE", {"mine"}),
        ("openrouter", "OPENROUTER_API_KEY", {"openrouter"}),
        ("openai", None, set()),
        ("openai", "MINE", {"mine"}),
        ("anthropic", None, set()),
        ("anthropic", "MINE", {"mine"}),
    ],
)
def test_a_named_address_gets_its_own_key_and_no_other(source, variable, expected):
    with Loopback(source) as server:
        settings = ModelSettings(spec=f"{source}:any", base_url=server.url, key_variable=variable)
        run(resolve("m", named={"m": settings}), rows(1))
    assert sent(server) == expected


@pytest.mark.parametrize("source", ["openai", "anthropic"])
def test_an_sdks_own_key_and_address_variables_work(source, monkeypatch):
    monkeypatch.setenv(f"{source.upper()}_API_KEY", " the-right-key\n")
    with Loopback(source, key="the-right-key") as server:
        run(resolve(f"{source}:any", base_url=server.url), rows(1))
        monkeypatch.setenv(f"{source.upper()}_BASE_URL", server.url)
        run(resolve(f"{source}:any"), rows(1))
    assert [seen.status for seen in server.calls] == [200, 200]


@pytest.mark.usefixtures("keys")
def test_a_redirect_is_not_followed():
    with Loopback("anthropic") as other:
        moved = Error(307, "moved", headers={"location": f"{other.url}/v1/messages"})
        with Loopback("anthropic", fault=lambda seen: moved) as server, pytest.raises(InputError):
            run(resolve("anthropic:any", base_url=server.url), rows(1))
    assert other.seen == []


def test_a_missing_or_garbled_key_names_its_variable(monkeypatch):
    with Loopback() as server:
        named = {"m": ModelSettings(spec="openai:any", base_url=server.url, key_variable="MINE")}
        with pytest.raises(InputError, match="set the environment variable MINE"):
            asyncio.run(resolve("m", named=named).open())
        monkeypatch.setenv("MINE", "“quoted-key”")
        with pytest.raises(InputError, match="MINE holds a character"):
            asyncio.run(resolve("m", named=named).open())


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize("status", [None, 400, 401, 500])
@pytest.mark.parametrize("source", ["openai", "anthropic", "vllm", "langchain:openai"])
def test_no_key_reaches_the_log_a_message_or_a_traceback(source, status, caplog):
    def fault(seen):
        told = [seen.path, seen.headers.get("authorization"), seen.headers.get("x-api-key")]
        return status and Error(status, f"\x1b[2Jyou sent {told}")

    caplog.set_level("INFO", "ringtrue")
    log, shown = MemoryLog(), ""
    with Loopback(source.removeprefix("langchain:"), fault=fault) as server:
        url = server.url.replace("//", "//me:pass-0123456789@")
        query = "" if "langchain" in source else "?key=query-0123456789"
        try:
            run(resolve(f"{source}:any", base_url=url + query), rows(1), log)
        except RingtrueError as error:
            shown = "".join(traceback.format_exception(error))
            while error := error.__context__:
                assert type(error).__module__.startswith("ringtrue")
                shown += repr(error)
    assert ("you sent" in shown) if status else log.calls
    everything = shown + repr(log.calls) + caplog.text
    assert not any(secret in everything for secret in ("0123456789", "bWU6cGFzcy", "\x1b"))


def test_redact_hides_keys_that_it_was_never_told():
    text = "at https://me:p@ss@host/v1?key=abc&b=c, sk-abcdefghijklmnopqrstu; a task-force"
    hidden = "at https://[hidden]@host/v1?key=[hidden]&b=[hidden] [hidden]; a task-force"
    assert redact(text) == hidden
