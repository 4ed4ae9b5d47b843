"""What all models behind a network share: names, prices, reply limits and errors."""

import hashlib
import json
import re
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NoReturn, TypeVar

import httpx2
from pydantic import BaseModel

from ringtrue.core.calls import Generate, Reply, Request, TokenChoice
from ringtrue.core.errors import EmptyReply, InputError, Stopped, TransientError, Unsupported
from ringtrue.core.model import Ability, Model
from ringtrue.providers.prices import Listing
from ringtrue.providers.rejections import Rejection, tidy
from ringtrue.providers.secrets import redact
from ringtrue.providers.settings import ModelSettings

REASONING_ROOM = {"none": 0, "minimal": 1024, "low": 4096, "medium": 8192, "high": 16384}
"""Tokens added to a reply's limit for hidden reasoning. Other efforts get the most."""
_THOUGHT = re.compile(r"\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)

Finish = Literal["stop", "cut off", "refused"]
Shape = TypeVar("Shape", bound=BaseModel)


class Unreachable(TransientError):
    """No connection, or a broken one."""


class RemoteModel(Model):
    key_variable: str | None = None

    def __init__(self, settings: ModelSettings, host: str = "", identity: object = None) -> None:
        """`host` is shown in the name; `identity` is whatever else makes replies differ."""
        self.settings = settings
        self.source, _, self.served_name = settings.spec.partition(":")
        shaping = {"reply_limit", "reasoning_effort", "extra_body", "window"}
        shaped_by = settings.model_dump(include=shaping, exclude_defaults=True)
        self.name = redact(settings.spec) + (f"@{host}" if host else "")
        if identity or shaped_by:
            described = json.dumps([identity, shaped_by], sort_keys=True, default=_type_name)
            self.name += "#" + hashlib.blake2b(described.encode(), digest_size=4).hexdigest()
        self.price = settings.price
        self.window = settings.window
        self.max_concurrency = settings.concurrency
        self.concurrency = settings.concurrency or self.concurrency
        effort = settings.reasoning_effort or "none"
        self.reasoning_room = REASONING_ROOM.get(effort, max(REASONING_ROOM.values()))
        self._has_given_logprobs = False

    @cached_property
    def listing(self) -> Listing | None:
        return Listing.find(self.source, self.served_name) if self.hosted else None

    async def open(self) -> None:
        self.window = self.window or (self.listing.window if self.listing else None)

    def cost(self, reply: Reply) -> float | None:
        if self.price is None and self.listing:
            return self.listing.cost(reply)
        return super().cost(reply)

    def most_tokens(self, request: Request) -> tuple[int, int]:
        tokens_in, tokens_out = super().most_tokens(request)
        return tokens_in, self.reply_limit(request) if isinstance(request, Generate) else tokens_out

    def reply_limit(self, request: Generate) -> int:
        room = min(self.reasoning_room, self.window // 2) if self.window else self.reasoning_room
        return self.settings.reply_limit or request.max_tokens + room

    def prompt_tokens(self, request: Request) -> int:
        return sum(self.count_tokens(message.content) for message in request.prompt.messages)

    async def run(self, batch: Sequence[Request]) -> list[Reply]:
        (request,) = batch
        try:
            return await super().run(batch)
        except Rejection as caught:
            rejection = caught
        return [self.interpret(rejection, request)]

    def interpret(self, rejection: Rejection, request: Request | None) -> Reply:
        """The reply that an error about one row stands for. Any other error is raised."""
        if rejection.out_of_quota:
            raise Stopped(f"{self.name} is out of quota ({rejection}). Add credit, then resume.")
        if rejection.passing:
            raise TransientError(
                str(rejection), retry_after=rejection.retry_after, throttled=rejection.throttled
            )
        if rejection.too_long:
            return Reply(finish="too long")
        if rejection.filtered:
            return Reply(finish="refused")
        if isinstance(request, Generate):
            # OpenRouter does not say which of the required fields no upstream takes.
            unnamed = rejection.status == 404 and rejection.mentions("requested parameters")
            asked: list[tuple[Ability, bool, str]] = [
                ("top_logprobs", request.top_logprobs, "log.?prob"),
                ("temperature", request.temperature is not None, "temperature"),
            ]
            for ability, wanted, word in asked:
                if wanted and (unnamed or (rejection.status != 401 and rejection.mentions(word))):
                    self.lose(ability, str(rejection))
        if rejection.status in (401, 403):
            fix = f"Check {self.key_variable or 'the key, or give the model a `key_variable`'}."
            raise InputError(f"{self.name} did not accept the key ({rejection}). {fix}")
        if rejection.status == 404 or rejection.status < 400:
            fix = "Check the model's name and the address."
            raise InputError(f"{self.name} was not found ({rejection}). {fix}")
        raise InputError(f"{self.name} rejected the request ({rejection}). Check its settings.")

    def lose(self, ability: Ability, reason: str, reply: Reply | None = None) -> NoReturn:
        self.abilities -= {ability}
        raise Unsupported(
            f"{self.name} does not support {ability} ({reason}). Choose another model or method.",
            ability,
            reply,
        )

    def make_room_for_reasoning(self) -> bool:
        """Called on seeing that the model reasons unasked. True if replies get more room."""
        if self.reasoning_room or self.settings.reply_limit:
            return False
        self.reasoning_room = REASONING_ROOM["low"]
        return True

    def conclude(self, request: Generate, reply: Reply, limit: int, *, reasoned: bool) -> Reply:
        """The visible reply, up to its first stop. `limit` is the reply limit that was sent."""
        if not reply.tokens_in:
            # Budgets must bind on a service that reports no usage.
            tokens_out = min(limit, self.count_tokens(reply.text))
            reply = replace(reply, tokens_in=self.prompt_tokens(request), tokens_out=tokens_out)
        if reply.finish == "refused":
            return replace(reply, text="", tokens=())
        text = reply.text.encode(errors="replace").decode()
        thought = _THOUGHT.match(text)
        start = thought.end() if thought else 0
        if reasoned or thought:
            self.make_room_for_reasoning()
        if not text[start:].strip():
            reply = replace(reply, text="", tokens=())
            if reply.finish == "stop" or self.reply_limit(request) > limit:
                raise EmptyReply(reply)
            return reply
        if request.top_logprobs and not any(choice.top for choice in reply.tokens):
            if self._has_given_logprobs:
                raise TransientError("a reply came without its log-probabilities")
            self.lose("top_logprobs", "the server ignores the field", reply)
        self._has_given_logprobs |= request.top_logprobs
        ends = [at for stop in request.stop if stop and (at := text.find(stop, start)) >= 0]
        end = min(ends, default=None)
        tokens = _between(reply.tokens, start, end)
        finish = "stop" if ends else reply.finish
        return replace(reply, text=text[start:end], tokens=tokens, finish=finish)


async def receive(
    sending: Awaitable[httpx2.Response], shape: type[Shape], sdk_error: type[Exception]
) -> Shape:
    """An SDK call's reply. Its errors are raised afresh, since they hold the request and key."""
    failure: Exception
    try:
        response = await sending
    except (sdk_error, httpx2.HTTPError) as error:
        failure = failure_of(error)
    else:
        try:
            body = json.loads(response.text)
            if not (isinstance(body, dict) and body.get("error")):
                return shape.model_validate(body)
            # A proxy that has already sent 200 reports its upstream's failure in the body.
            code = body["error"].get("code") if isinstance(body["error"], dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else 502
            failure = Rejection.read(status, body, response.headers)
        except (ValueError, RecursionError):
            failure = TransientError("a reply was malformed")
    raise failure


def failure_of(error: Exception) -> Rejection | Unreachable:
    """Reads the errors of the OpenAI and Anthropic SDKs, and of the many shaped like them."""
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if isinstance(status, int) and status >= 300:
        body = getattr(error, "body", None) or str(error)
        return Rejection.read(status, body, getattr(response, "headers", {}))
    cause = error.__cause__ or error
    return Unreachable(tidy(f"{type(cause).__name__}: {cause}").rstrip(":"))


def _between(
    tokens: tuple[TokenChoice, ...], start: int, end: int | None
) -> tuple[TokenChoice, ...]:
    """The tokens that overlap the characters from `start` to `end`."""
    kept, at = [], 0
    for choice in tokens:
        if (not start or at + len(choice.token) > start) and (end is None or at < end):
            kept.append(choice)
        at += len(choice.token)
    return tuple(kept)


def _type_name(value: Any) -> str:
    return type(value).__name__
