"""OpenAI, and the servers that speak its protocol, through its SDK."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx2
import numpy as np
import openai
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from ringtrue.core.calls import Embed, Generate, Prompt, Reply, Score
from ringtrue.core.errors import InputError, Stopped, TransientError
from ringtrue.core.randomness import seed_for
from ringtrue.providers import wire
from ringtrue.providers.dialects import DIALECTS, TRANSFORMERS_SAMPLING
from ringtrue.providers.endpoint import Endpoint, ambient_headers
from ringtrue.providers.rejections import Rejection
from ringtrue.providers.remote import Finish, RemoteModel, Shape, Unreachable, receive
from ringtrue.providers.settings import ModelSettings

PROBE_WAIT, PROBE_SECONDS, GLANCE_SECONDS = 0.1, 10.0, 3.0
_FINISH: dict[str | None, Finish] = {
    "length": "cut off",
    "content_filter": "refused",
}


class _Connected(RemoteModel):
    def __init__(self, settings: ModelSettings, base_url: str | None = None) -> None:
        self.dialect = DIALECTS[settings.spec.partition(":")[0]]
        self.endpoint = endpoint = Endpoint(self.dialect.home, settings, base_url)
        self.hosted, self.concurrency = self.dialect.home.hosted, self.dialect.home.concurrency
        self.key_variable = endpoint.key_variable
        super().__init__(settings, *endpoint.identity)
        self._client: openai.AsyncOpenAI | None = None
        self._options: openai.RequestOptions = {}
        self._catalogue = wire.Catalogue()

    async def open(self) -> None:
        if self._client is not None:
            return
        await super().open()
        key = self.endpoint.key()
        # The SDK takes these from the environment, whatever the address.
        ambient = [
            "OpenAI-Organization",
            "OpenAI-Project",
            *ambient_headers("OPENAI_CUSTOM_HEADERS"),
        ]
        own = self.source == "openai" and (self.endpoint.is_home or not self.settings.base_url)
        withheld = {} if own else dict.fromkeys(ambient, openai.omit)
        bearer = f"Bearer {key}" if key else openai.omit
        self._options = {"headers": {**withheld, "Authorization": bearer}}
        self._client = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=self.endpoint.url,
            default_query=self.endpoint.query,
            http_client=self.endpoint.http_client(),
            max_retries=0,
        )
        try:
            if not self.hosted:
                await self._inspect()
            elif self.source == "openai" and not self.endpoint.is_home:
                await self._glance()
        except BaseException:
            await self.close()
            raise
        self.window = self.window or self.dialect.truncates_at

    async def close(self) -> None:
        if self._client is not None:
            client, self._client = self._client, None
            await client.close()

    async def _inspect(self) -> None:
        """Ask a server what it serves. This is free, so it stays out of the log."""
        catalogue = await self._probe("models", None, wire.Catalogue)
        if not isinstance(catalogue, Rejection):
            self._catalogue = catalogue
            self.window = self.settings.window or catalogue.window(self.served_name)

    async def _glance(self) -> None:
        """Any server may stand at this address. One without a catalogue is no worse for it."""
        with suppress(Rejection, TransientError, TimeoutError):
            async with asyncio.timeout(GLANCE_SECONDS):
                self._catalogue = await self._send("models", None, wire.Catalogue)

    async def _probe(
        self, path: str, body: dict[str, Any] | None, shape: type[Shape]
    ) -> Shape | Rejection:
        async def ask() -> Shape:
            async with asyncio.timeout(PROBE_SECONDS):
                return await self._send(path, body, shape)

        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass),
            wait=wait_random_exponential(PROBE_WAIT),
            stop=stop_after_attempt(5),
            reraise=True,
        )
        try:
            return await retrying(ask)
        except Rejection as caught:
            rejection = caught
        except Unreachable as error:
            raise InputError(
                f"Nothing answers for {self.name} at {self.endpoint.host} ({error}). "
                "Start the server, or give its address with --base-url."
            ) from None
        except TimeoutError:
            raise Stopped(f"{self.name} does not answer. Try again when it is back.") from None
        except TransientError as error:
            rejection = Rejection(502, str(error))
        if rejection.status == 401:
            self.interpret(rejection, None)
        return rejection

    async def _send(self, path: str, body: dict[str, Any] | None, shape: type[Shape]) -> Shape:
        """The SDK's plain verbs, since its typed ones spend most of a call's CPU on conversion."""
        client, raw = self._client, httpx2.Response
        if client is None:
            raise RuntimeError(f"{self.name} is not open")
        if body is None:
            sending = client.get(path, cast_to=raw, options=self._options)
        else:
            sending = client.post(path, cast_to=raw, body=body, options=self._options)
        return await receive(sending, shape, openai.APIError)

    def count_tokens(self, text: str) -> int:
        if self.dialect.truncates_at:
            # Guess high where a low guess would lose the start of the prompt unnoticed.
            return len(text.encode()) // 3 + 4
        return super().count_tokens(text)


class OpenAIEmbedder(_Connected):
    abilities = frozenset({"embed"})

    async def embed(self, request: Embed) -> Reply:
        if self.dialect.truncates_at and self.prompt_tokens(request) > (self.window or 0):
            return Reply(finish="too long")
        # An empty input is an error to OpenAI.
        text = request.prompt.text or " "
        body = {"model": self.served_name, "input": text, "encoding_format": "float"}
        found = await self._send("embeddings", body | self.settings.extra_body, wire.Embeddings)
        vector = np.array(found.data[0].embedding, dtype=np.float32)
        tokens_in = found.metered().tokens_in or self.count_tokens(text)
        return Reply(vector=vector, tokens_in=tokens_in)


class OpenAIModel(_Connected):
    abilities = frozenset({"generate", "temperature", "top_logprobs"})

    def __init__(self, settings: ModelSettings, base_url: str | None = None) -> None:
        super().__init__(settings, base_url)
        self._limit_field = self.dialect.limit_field
        self._unknown_fields: set[str] = set()
        self._has_template = True
        self._option_tokens: dict[str, list[int]] = {}
        if self.source == "openai" and self.endpoint.is_home and self.reasoning_room:
            self.abilities = frozenset({"generate"})

    async def generate(self, request: Generate) -> Reply:
        limit = self.reply_limit(request)
        window = self.window if self.dialect.truncates_at else None
        if window and self.prompt_tokens(request) + limit > window:
            return Reply(finish="too long")
        optional, body = self._optional(request), self._body(request, limit)
        try:
            chat = await self._send("chat/completions", optional | body, wire.Chat)
        except Rejection as rejection:
            if not self._learn_from(rejection, optional.keys() - body.keys(), body):
                raise
            if self.reply_limit(request) > limit:
                raise TransientError("the model needs room to reason") from None
            return await self.generate(request)
        choice, reply = chat.choices[0], chat.metered()
        if choice.finish_reason in ("error", "abort"):
            raise TransientError("a reply was broken off")
        if window and reply.tokens_in + reply.tokens_out >= window:
            return replace(reply, finish="too long")
        reply = replace(
            reply,
            text=choice.message.content or "",
            finish="refused"
            if choice.message.refusal
            else _FINISH.get(choice.finish_reason, "stop"),
            tokens=choice.logprobs.choices() if choice.logprobs else (),
        )
        return self.conclude(request, reply, limit, reasoned=chat.reasoned)

    def _body(self, request: Generate, limit: int) -> dict[str, Any]:
        body = {**self._chat(request.prompt), self._limit_field: limit, **self.dialect.required}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": wire.TOP_LOGPROBS}
        if request.top_logprobs and self.dialect.tempers_logprobs:
            if request.temperature not in (None, 0, 1):
                raise InputError(
                    f"{self.name} gives the model's own log-probabilities only at temperature 0 "
                    f"or 1, not {request.temperature}."
                )
            # Keeping one token is greedy too, and leaves the probabilities as they are.
            body |= {"temperature": 1.0} | ({"top_k": 1} if request.temperature == 0 else {})
        if effort := self.settings.reasoning_effort:
            nested = self.source == "openrouter"
            body |= {"reasoning": {"effort": effort}} if nested else {"reasoning_effort": effort}
        extra = self.settings.extra_body
        if "provider" in extra and "provider" in body:
            extra = extra | {"provider": body["provider"] | extra["provider"]}
        return body | extra

    def _optional(self, request: Generate) -> dict[str, Any]:
        """Fields that nobody asked for, or that `conclude` makes up for."""
        fields = dict(self.dialect.neutral)
        if request.temperature != 0 and self._catalogue.is_transformers_serve:
            fields |= TRANSFORMERS_SAMPLING
        if self.dialect.takes_seed:
            # One seed for all rows would make their samples alike.
            fields["seed"] = seed_for(int(request.draw), request.prompt.text) % 2**31
        if self.dialect.takes_stop and request.stop and not self.reasoning_room:
            fields["stop"] = list(request.stop[:4])
        return {name: value for name, value in fields.items() if name not in self._unknown_fields}

    def _learn_from(self, rejection: Rejection, optional: set[str], body: dict[str, Any]) -> bool:
        """True if the request can be put another way that means the same."""
        if not rejection.invalid or rejection.too_long or rejection.filtered:
            return False
        unknown = {name for name in optional if rejection.mentions(rf"\b{name}\b")}
        if rejection.mentions("temperature|logprobs") and not rejection.mentions("unexpected"):
            # Such a message may name the effort only as a condition.
            unknown.discard("reasoning_effort")
        elif "reasoning_effort" in optional and rejection.mentions("reasoning|'none'"):
            unknown.add("reasoning_effort")
            if rejection.mentions("supported values"):
                self.make_room_for_reasoning()
        self._unknown_fields |= unknown
        newer = "max_completion_tokens"
        if newer in body and rejection.mentions(
            rf"(unknown|unrecognized|unexpected|unsupported|extra).*{newer}"
        ):
            self._limit_field = "max_tokens"
            return True
        return bool(unknown)

    async def _inspect(self) -> None:
        await super()._inspect()
        if not self.dialect.scores:
            return
        found = await self._probe(self._tokenizer, self._chat(Prompt("?")), wire.Tokens)
        if not isinstance(found, Rejection):
            self.abilities |= {"score"}
        elif found.mentions("chat.template"):
            self._has_template, self.abilities = False, frozenset({"score"})

    async def score(self, request: Score) -> Reply:
        """Prompt and option go as tokens, so that the boundary between them cannot merge."""
        plain = {"prompt": request.prompt.document}
        start = await self._tokenize(self._chat(request.prompt) if self._has_template else plain)
        for option in request.options:
            if option not in self._option_tokens:
                text = option if self._has_template else f" {option}"
                alone = {"prompt": text, "add_special_tokens": False}
                self._option_tokens[option] = await self._tokenize(alone)
        prompts = [start + self._option_tokens[option] for option in request.options]
        body = {"model": self.served_name, "prompt": prompts, "max_tokens": 1}
        found = await self._send("completions", body | {"echo": True, "logprobs": 1}, wire.Echoes)
        echoes = {c.index: c.logprobs.token_logprobs for c in found.choices if c.logprobs}
        logprobs = []
        for index, prompt in enumerate(prompts):
            echo = (echoes.get(index) or [])[len(start) : len(prompt)]
            given = [logprob for logprob in echo if logprob is not None]
            if len(start) + len(given) < len(prompt):
                self.lose("score", "it echoes no prompt's log-probabilities", found.metered())
            logprobs.append(sum(given))
        return replace(found.metered(), logprobs=tuple(logprobs))

    async def _tokenize(self, fields: dict[str, Any]) -> list[int]:
        template = {k: v for k, v in self.settings.extra_body.items() if "chat_template" in k}
        body = {"model": self.served_name, **fields, **(template if "messages" in fields else {})}
        return (await self._send(self._tokenizer, body, wire.Tokens)).tokens

    @property
    def _tokenizer(self) -> str:
        return self.endpoint.url.removesuffix("/v1") + "/tokenize"

    def _chat(self, prompt: Prompt) -> dict[str, Any]:
        return {"model": self.served_name, "messages": [m._asdict() for m in prompt.messages]}


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, Rejection):
        return error.passing
    return isinstance(error, TransientError | TimeoutError)
