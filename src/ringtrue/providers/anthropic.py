"""Anthropic, through its SDK."""

import os
from typing import Any

import anthropic
import httpx2
from pydantic import BaseModel, NonNegativeInt

from ringtrue.core.calls import Generate, Reply
from ringtrue.core.errors import InputError
from ringtrue.providers.endpoint import Endpoint, Home, ambient_headers, read_key
from ringtrue.providers.remote import Finish, RemoteModel, receive
from ringtrue.providers.settings import ModelSettings

HOME = Home("https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", hosted=True)
_FINISH: dict[str | None, Finish] = {
    "max_tokens": "cut off",
    "model_context_window_exceeded": "cut off",
    "refusal": "refused",
}


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None


class _Message(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage = _Usage()


class AnthropicModel(RemoteModel):
    abilities = frozenset({"generate", "temperature"})
    hosted = True
    warms_cache = True
    concurrency = HOME.concurrency

    def __init__(self, settings: ModelSettings, base_url: str | None = None) -> None:
        self.endpoint = Endpoint(HOME, settings, base_url)
        self.key_variable = self.endpoint.key_variable
        super().__init__(settings, *self.endpoint.identity)
        self._client: anthropic.AsyncAnthropic | None = None
        self._options: anthropic.RequestOptions = {}
        if self.reasoning_room:
            self.abilities = frozenset({"generate"})

    async def open(self) -> None:
        if self._client is not None:
            return
        await super().open()
        own = self.key_variable == HOME.key_variable
        token = None
        if own and not os.environ.get(HOME.key_variable):
            token = read_key("ANTHROPIC_AUTH_TOKEN", needed=False)
        self._client = anthropic.AsyncAnthropic(
            # Given no key at all, the SDK would look for one in the environment and on disk.
            api_key=None if token else self.endpoint.key() or "none",
            auth_token=token,
            # The SDK adds /v1 itself.
            base_url=self.endpoint.url.removesuffix("/v1"),
            default_query=self.endpoint.query,
            http_client=self.endpoint.http_client(),
            max_retries=0,
            open_telemetry=False,
        )
        if not own:
            withheld = dict.fromkeys(ambient_headers("ANTHROPIC_CUSTOM_HEADERS"), anthropic.omit)
            self._options = {"headers": {**withheld, **self._client.auth_headers}}

    async def close(self) -> None:
        if self._client is not None:
            client, self._client = self._client, None
            await client.close()

    async def generate(self, request: Generate) -> Reply:
        if self._client is None:
            raise RuntimeError(f"{self.name} is not open")
        limit = self.reply_limit(request)
        body = self._body(request, limit)
        sending = self._client.post(
            "/v1/messages", cast_to=httpx2.Response, body=body, options=self._options
        )
        message = await receive(sending, _Message, anthropic.APIError)
        usage = message.usage
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        reply = Reply(
            text="".join(block.text for block in message.content if block.type == "text"),
            finish=_FINISH.get(message.stop_reason, "stop"),
            tokens_in=usage.input_tokens + read + written,
            tokens_out=usage.output_tokens,
            cache_read=read,
            cache_written=written,
        )
        reasoned = any("thinking" in block.type for block in message.content)
        return self.conclude(request, reply, limit, reasoned=reasoned)

    def _body(self, request: Generate, limit: int) -> dict[str, Any]:
        prompt = request.prompt
        turns = [message for message in prompt.messages if message.role != "system"]
        # The prefix ends one turn before the last.
        messages = [
            {"role": role, "content": _blocks(text, cached=i == len(turns) - 2)}
            for i, (role, text) in enumerate(turns)
        ]
        body: dict[str, Any] = {"model": self.served_name, "max_tokens": limit}
        body["messages"] = messages
        if prompt.system.strip():
            body["system"] = _blocks(prompt.system, cached=True)
        # The service refuses stops of white space alone; `conclude` applies them.
        if stops := [stop for stop in request.stop if stop.strip()]:
            body["stop_sequences"] = stops
        # 1 is the default, and all that newer models allow.
        if request.temperature is not None and request.temperature != 1:
            if request.temperature > 1:
                raise InputError(f"{self.name} takes a temperature from 0 to 1. Lower it.")
            body["temperature"] = request.temperature
        if (effort := self.settings.reasoning_effort) == "none":
            body["thinking"] = {"type": "disabled"}
        elif effort:
            body |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
        return body | self.settings.extra_body


def _blocks(text: str, *, cached: bool) -> list[dict[str, Any]]:
    # The service refuses a blank block, and an earlier reply or a row can be one.
    block: dict[str, Any] = {"type": "text", "text": text if text.strip() else "(empty)"}
    return [block | {"cache_control": {"type": "ephemeral"}} if cached else block]
