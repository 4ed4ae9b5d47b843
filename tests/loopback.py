"""A strict stand-in for model services, on a loopback port.

    with Loopback("vllm", answer=lambda seen: Answer("yes", {"yes": -0.1, "no": -2.4})) as server:
        model = resolve("vllm:any", base_url=server.url)

It rejects what the real service rejects, and misbehaves as the real one does where an adapter
has not told it otherwise. A token is a word, except in vLLM's scoring, where it is a byte.
"""

import asyncio
import hashlib
import json
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

FAULTS = ("429", "500", "529", "timeout", "cut", "malformed", "misshapen", "empty")
"""Failures that pass. A fault function may also give "quota", or an `Error` of its own."""

_CHAT = {"model", "messages", "temperature", "top_p", "seed", "logprobs", "top_logprobs"}
_LIMITS = {"max_tokens", "max_completion_tokens"}
_SAMPLERS = {"stop", "top_k", "min_p", "chat_template_kwargs"}
_FIELDS = {
    "openai": _CHAT | {"max_completion_tokens", "reasoning_effort", "stream"},
    "vllm": _CHAT | _LIMITS | _SAMPLERS | {"repetition_penalty", "reasoning_effort"},
    "sglang": _CHAT | _LIMITS | _SAMPLERS | {"repetition_penalty", "reasoning_effort"},
    "llamacpp": _CHAT | _LIMITS | _SAMPLERS | {"repeat_penalty"},
    "ollama": _CHAT | {"max_tokens", "stop", "reasoning_effort"},
    "openrouter": _CHAT | _LIMITS | {"stop", "provider", "transforms", "reasoning"},
    "transformers": _CHAT | _LIMITS | {"stop", "reasoning_effort", "generation_config"},
    "anthropic": {"model", "messages", "max_tokens", "system", "stop_sequences", "temperature"}
    | {"thinking", "output_config"},
}
_REASONING_TOKENS = 300


@dataclass
class Seen:
    """One request."""

    path: str
    headers: dict[str, str]
    body: dict[str, Any]
    at: float
    in_flight: int
    """Requests being served when it came, itself included."""
    attempt: int
    """How many times this very body has come, from 1."""
    status: int | None = None
    ended: float | None = None

    @property
    def turns(self) -> list[str]:
        """The text of the system prompt and of each message."""
        contents = [message["content"] for message in self.body.get("messages", [])]
        contents = [self.body["system"], *contents] if "system" in self.body else contents
        return [c if isinstance(c, str) else "".join(b["text"] for b in c) for c in contents]

    @property
    def text(self) -> str:
        """The last message."""
        return self.turns[-1]


@dataclass
class Answer:
    text: str
    top: dict[str, float] | None = None
    """Log-probabilities of the first token."""
    refused: bool = False


class Error(Exception):
    def __init__(
        self, status: int, message: str, code: str = "", headers: dict[str, str] | None = None
    ) -> None:
        self.status, self.headers = status, headers or {}
        self.body = {"type": "error", "error": {"message": message, "type": code, "code": code}}


def flaky(share: float, faults: Sequence[str] = FAULTS) -> Callable[[Seen], str | None]:
    """Fail `share` of attempts, the same ones in whatever order they arrive."""

    def fault(seen: Seen) -> str | None:
        rng = random.Random(json.dumps([seen.body, seen.attempt]))
        return rng.choice(faults) if rng.random() < share else None

    return fault


@dataclass
class Loopback:
    service: str = "openai"
    """A source's prefix, or "transformers" for `transformers serve`."""
    answer: Callable[[Seen], Answer | str] = lambda seen: f"echo {seen.text}"
    fault: Callable[[Seen], str | Error | None] = lambda seen: None
    byte_logprob: Callable[[bytes, int], float] = lambda before, byte: -byte / 100
    """vLLM's log-probability of a prompt's byte."""
    latency: float = 0.0
    key: str | None = None
    """The key that it demands, if any."""
    models: Sequence[str] | None = None
    """The names that it knows. None is all."""
    window: int = 100_000
    capacity: int | None = None
    """Requests at once beyond which it answers 429."""
    efforts: Sequence[str] = ("none", "low", "medium", "high")
    """OpenAI's reasoning efforts. Empty is an older model, which does not reason."""
    lacks: Sequence[str] = ()
    """Fields that this model, or OpenRouter's upstream, does not take. Also "chat_template"."""
    seen: list[Seen] = field(default_factory=list)

    @property
    def url(self) -> str:
        """The base URL, as this service's SDK takes it."""
        return f"http://127.0.0.1:{self.port}" + ("" if self.service == "anthropic" else "/v1")

    @property
    def calls(self) -> list[Seen]:
        """The requests that a real service would bill or rate-limit."""
        return [seen for seen in self.seen if _billed(seen.path)]

    def __enter__(self) -> "Loopback":
        self._in_flight = 0
        self._attempts: dict[bytes, int] = {}
        self._cached: set[str] = set()
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._main(ready),), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _main(self, ready: threading.Event) -> None:
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, backlog=1024)
        self.port = server.sockets[0].getsockname()[1]
        ready.set()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while await self._exchange(reader, writer):
                pass
        writer.close()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        raw = await reader.readexactly(int(headers.get("content-length", 0)))
        digest = hashlib.blake2b(raw, digest_size=16).digest()
        attempt = self._attempts[digest] = self._attempts.get(digest, 0) + 1
        body, now = json.loads(raw or "{}"), time.monotonic()
        seen = Seen(first.split()[1], headers, body, now, self._in_flight + 1, attempt)
        self.seen.append(seen)
        fault = self.fault(seen) if _billed(seen.path) else None
        if fault == "timeout":
            await reader.read()
            return False
        self._in_flight += 1
        try:
            seen.status, extra, content = 200, {}, await self._respond(seen, fault)
        except Error as error:
            seen.status, extra, content = error.status, error.headers, json.dumps(error.body)
        finally:
            self._in_flight -= 1
        extra = extra | {"content-type": "application/json", "content-length": len(content)}
        head = "".join(f"{name}: {value}\r\n" for name, value in extra.items())
        whole = f"HTTP/1.1 {seen.status} -\r\n{head}\r\n{content}".encode()
        seen.ended = time.monotonic()
        writer.write(whole[:-10] if fault == "cut" else whole)
        return fault != "cut"

    async def _respond(self, seen: Seen, fault: str | Error | None) -> str:
        self._admit(seen, fault)
        routes = {"/v1/models": self._models}
        if self.service == "anthropic":
            routes["/v1/messages"] = self._messages
        else:
            routes |= {"/v1/chat/completions": self._chat, "/v1/embeddings": self._embeddings}
        if self.service == "vllm":
            routes |= {"/tokenize": self._tokenize, "/v1/completions": self._completions}
        if (route := routes.get(seen.path.partition("?")[0])) is None:
            raise Error(404, "Not Found")
        reply = route(seen, fault == "empty")
        if self.latency and _billed(seen.path):
            await asyncio.sleep(self.latency)
        self._cached.update(_cache_prefixes(seen) if self.service == "anthropic" else ())
        if fault == "misshapen":
            return '{"id": "x", "choices": []}'
        return json.dumps(reply)[: 25 if fault == "malformed" else None]

    def _admit(self, seen: Seen, fault: str | Error | None) -> None:
        bearer = seen.headers.get("authorization", "").removeprefix("Bearer ")
        given = seen.headers.get("x-api-key", bearer) if self.service == "anthropic" else bearer
        if self.key is not None and given != self.key:
            # Careless servers repeat the key and the address.
            raise Error(401, f"Incorrect API key {given} for {seen.path}", "invalid_api_key")
        name = seen.body.get("model")
        if name and self.models is not None and name not in self.models:
            raise Error(404, f"The model `{name}` does not exist", "model_not_found")
        if isinstance(fault, Error):
            raise fault
        if fault == "quota" and self.service == "anthropic":
            raise Error(400, "Your credit balance is too low", "invalid_request_error")
        if fault == "quota" and self.service == "openrouter":
            raise Error(402, "Insufficient credits")
        if fault == "quota":
            raise Error(429, "You exceeded your current quota", "insufficient_quota")
        if fault == "429" or (self.capacity and seen.in_flight > self.capacity):
            raise Error(429, "Rate limit reached", "rate_limit_error", {"retry-after-ms": "10"})
        if fault in ("500", "529"):
            raise Error(int(fault), "Overloaded" if fault == "529" else "Internal error")

    def _check(self, seen: Seen) -> int:
        """Reject unknown fields and long prompts. Returns the prompt's tokens."""
        if unknown := sorted(seen.body.keys() - _FIELDS[self.service]):
            if self.service == "transformers":
                raise Error(422, f"Unexpected fields in the request: {set(unknown)}")
            raise Error(400, f"Unsupported parameter: '{unknown[0]}'", "unsupported_parameter")
        if lacking := [name for name in self.lacks if name in seen.body]:
            if self.service != "openrouter":
                raise Error(400, f"`{lacking[0]}` is not supported with this model")
            if seen.body.get("provider", {}).get("require_parameters"):
                raise Error(404, "No endpoints found that can handle the requested parameters")
        tokens = sum(len(turn.split()) for turn in seen.turns)
        if tokens > self.window and self.service == "anthropic":
            raise Error(400, f"prompt is too long: {tokens} tokens > {self.window} maximum")
        if tokens > self.window and self.service != "ollama":
            raise Error(400, f"This model's maximum context length is {self.window} tokens")
        return min(tokens, self.window)

    def _write(self, seen: Seen, empty: bool, stops: list[str], room: int) -> tuple[Answer, bool]:
        """The answer as far as its stops and room allow, and whether the room ran out."""
        answer = "" if empty else self.answer(seen)
        answer = Answer(answer) if isinstance(answer, str) else answer
        text = answer.text
        for stop in stops:
            text = text.partition(stop)[0]
        words = text.split(" ")
        return Answer(" ".join(words[:room]), answer.top, answer.refused), len(words) > room

    def _chat(self, seen: Seen, empty: bool) -> dict[str, Any]:
        body, tokens_in = seen.body, self._check(seen)
        room = body.get("max_completion_tokens") or body.get("max_tokens") or 4096
        thought = min(room, self._reasoning(body)) if self.service == "openai" else 0
        if body.get("top_logprobs", 0) > 20 or ("top_logprobs" in body) > ("logprobs" in body):
            raise Error(400, "top_logprobs needs logprobs, and is at most 20")
        answer, cut = self._write(seen, empty, body.get("stop", []), room - thought)
        words = answer.text.split(" ") if answer.text else []
        choice: dict[str, Any] = {
            "index": 0,
            "message": {"role": "assistant", "content": answer.text},
            "finish_reason": "length" if cut else "stop",
        }
        if answer.refused:
            choice["message"] |= {"content": None, "refusal": "I cannot help with that."}
        elif (
            body.get("logprobs") and self.service != "transformers" and "logprobs" not in self.lacks
        ):
            tokens = [word if i == 0 else f" {word}" for i, word in enumerate(words)]
            tops = [(i == 0 and answer.top) or {token: 0.0} for i, token in enumerate(tokens)]
            content = [self._position(*pair, body) for pair in zip(tokens, tops, strict=True)]
            choice["logprobs"] = {"content": content}
        usage = _usage(tokens_in, len(words) + thought)
        usage["completion_tokens_details"] = {"reasoning_tokens": thought}
        return {
            "object": "chat.completion",
            "model": body["model"],
            "choices": [choice],
            "usage": usage,
        }

    def _reasoning(self, body: dict[str, Any]) -> int:
        """OpenAI's rules on reasoning. Returns the hidden tokens that this call wants."""
        effort = body.get("reasoning_effort")
        if effort and not self.efforts:
            raise Error(400, "Unrecognized request argument supplied: reasoning_effort")
        if effort and effort not in self.efforts:
            raise Error(
                400,
                f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this "
                f"model. Supported values are: {', '.join(self.efforts)}.",
            )
        if not self.efforts or effort == "none":
            return 0
        if body.get("temperature", 1) != 1:
            raise Error(400, "Unsupported value: 'temperature'. Only the default (1) is supported.")
        if body.get("logprobs"):
            raise Error(400, "Unsupported parameter: 'logprobs' is not supported with this model.")
        return _REASONING_TOKENS

    def _position(self, token: str, top: dict[str, float], body: dict[str, Any]) -> dict[str, Any]:
        scale = max(body.get("temperature", 1), 1e-4) if self.service == "sglang" else 1
        likeliest = sorted(top, key=top.__getitem__, reverse=True)[: body.get("top_logprobs", 0)]
        listed = [{"token": t, "logprob": max(top[t] / scale, -9999.0)} for t in likeliest]
        return {"token": token, "logprob": top.get(token, -9999.0), "top_logprobs": listed}

    def _messages(self, seen: Seen, empty: bool) -> dict[str, Any]:
        body, tokens_in = seen.body, self._check(seen)
        roles, stops = [m["role"] for m in body["messages"]], body.get("stop_sequences", [])
        prefixes = _cache_prefixes(seen)
        for broken, rule in [
            ("anthropic-version" not in seen.headers, "anthropic-version: header is required"),
            ("max_tokens" not in body, "max_tokens: Field required"),
            ("system" in roles or roles[-1] != "user", "messages: no system role and no prefill"),
            (not all(map(str.strip, seen.turns)), "text content blocks must be non-empty"),
            (not all(map(str.strip, stops)), "each stop sequence must contain non-whitespace"),
            (len(prefixes) > 4, "at most 4 blocks with cache_control"),
        ]:
            if broken:
                raise Error(400, rule, "invalid_request_error")
        answer, cut = self._write(seen, empty, stops, body["max_tokens"])
        read = max((n for prefix, n in prefixes.items() if prefix in self._cached), default=0)
        written = max(prefixes.values(), default=0) - read
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": answer.text}] if answer.text else [],
            "stop_reason": "refusal" if answer.refused else "max_tokens" if cut else "end_turn",
            "usage": {
                "input_tokens": tokens_in - read - written,
                "output_tokens": len(answer.text.split()),
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
            },
        }

    def _models(self, seen: Seen, empty: bool) -> dict[str, Any]:
        about = {"max_model_len": self.window} if self.service in ("vllm", "sglang") else {}
        if self.service == "transformers":
            about = {"owned_by": "someone", "status": {"value": "loaded"}}
        return {"data": [{"id": name, **about} for name in self.models or ["any"]]}

    def _embeddings(self, seen: Seen, empty: bool) -> dict[str, Any]:
        if not (text := seen.body["input"]):
            raise Error(400, "input cannot be an empty string")
        vector = [byte / 255 for byte in hashlib.blake2b(text.encode(), digest_size=8).digest()]
        data = [] if empty else [{"index": 0, "embedding": vector}]
        return {"data": data, "usage": _usage(len(text.split()), 0)}

    def _tokenize(self, seen: Seen, empty: bool) -> dict[str, Any]:
        if "messages" in seen.body and "chat_template" in self.lacks:
            raise Error(
                400, "You must provide a chat template if the tokenizer does not define one"
            )
        text = seen.body["prompt"] if "prompt" in seen.body else "|".join([*seen.turns, ""])
        return {"tokens": [0] * seen.body.get("add_special_tokens", True) + list(text.encode())}

    def _completions(self, seen: Seen, empty: bool) -> dict[str, Any]:
        prompts, written, choices = seen.body["prompt"], seen.body.get("max_tokens", 16), []
        for index, prompt in enumerate(prompts):
            if len(prompt) + written > self.window:
                raise Error(400, f"This model's maximum context length is {self.window} tokens")
            given = [self.byte_logprob(bytes(prompt[:i]), prompt[i]) for i in range(1, len(prompt))]
            echoed = [None, *given] if seen.body.get("echo") and "echo" not in self.lacks else []
            choices.append(
                {"index": index, "logprobs": {"token_logprobs": echoed + [-1] * written}}
            )
        usage = _usage(sum(map(len, prompts)), written * len(prompts))
        return {"choices": [] if empty else choices, "usage": usage}


def _billed(path: str) -> bool:
    return not path.startswith(("/v1/models", "/tokenize"))


def _usage(tokens_in: int, tokens_out: int) -> dict[str, Any]:
    total = tokens_in + tokens_out
    return {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": total}


def _cache_prefixes(seen: Seen) -> dict[str, int]:
    """What comes up to each of Anthropic's cache breakpoints, and its tokens."""
    contents = [message["content"] for message in seen.body.get("messages", [])]
    contents = [seen.body["system"], *contents] if "system" in seen.body else contents
    marked = [i for i, c in enumerate(contents) if isinstance(c, list) and "cache_control" in c[-1]]
    prefixes = [" ".join(seen.turns[: i + 1]) for i in marked]
    return {prefix: len(prefix.split()) for prefix in prefixes}
