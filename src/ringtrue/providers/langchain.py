"""Any LangChain chat model."""

from contextlib import nullcontext
from functools import cached_property
from typing import Any

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langsmith import tracing_context
from pydantic import SecretStr

from ringtrue.core.calls import Generate, Reply
from ringtrue.core.errors import InputError, TransientError
from ringtrue.core.model import Ability
from ringtrue.providers import wire
from ringtrue.providers.endpoint import Endpoint, Home, read_key
from ringtrue.providers.prices import Listing
from ringtrue.providers.rejections import Rejection, tidy
from ringtrue.providers.remote import Finish, RemoteModel, failure_of
from ringtrue.providers.secrets import remember, remember_address
from ringtrue.providers.settings import ModelSettings

# Each integration has its own words for the same things.
_LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_FINISH_FIELDS = ("finish_reason", "stop_reason", "done_reason", "stopReason")
_FINISH: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens"), "cut off"),
    **dict.fromkeys(("content_filter", "content_filtered", "refusal", "safety"), "refused"),
}
_PRICED_AS = {"azure_openai": "azure", "google_genai": "google", "mistralai": "mistral"}
_ON_OWN_MACHINE = ("ollama", "llamacpp")
_STATUS: dict[type[Exception], int] = {
    exceptions.ContextOverflowError: 413,
    exceptions.ModelAuthenticationError: 401,
    exceptions.ModelPermissionDeniedError: 403,
    exceptions.ModelNotFoundError: 404,
    exceptions.ModelInvalidRequestError: 400,
    exceptions.ModelRateLimitError: 429,
}


class LangChainModel(RemoteModel):
    def __init__(
        self,
        settings: ModelSettings,
        base_url: str | None = None,
        chat: BaseChatModel | None = None,
    ) -> None:
        self._provider, _, self._model = settings.spec.partition(":")[2].partition(":")
        if not self._model:
            raise InputError(f"{settings.spec} lacks a part. Write langchain:PROVIDER:NAME.")
        self.hosted = self._provider not in _ON_OWN_MACHINE
        self.key_variable = settings.key_variable or "the provider's key"
        self._address = settings.base_url or base_url
        self._chat: BaseChatModel | None = None
        self._copies: dict[tuple[tuple[str, Any], ...], BaseChatModel] = {}
        if chat is not None:
            self._adopt(chat)
            addresses = [value for value in vars(chat).values() if _is_address(value)]
            super().__init__(settings, identity=[dict(chat._identifying_params), addresses])
        elif self._address:
            home = Home("https://HOST/v1", "", address_variable="-")
            super().__init__(settings, *Endpoint(home, settings, base_url).identity)
        else:
            super().__init__(settings)

    @classmethod
    def around(cls, chat: BaseChatModel) -> "LangChainModel":
        described = chat._get_ls_params()
        name = described.get("ls_model_name") or type(chat).__name__
        spec = f"langchain:{described.get('ls_provider', 'custom')}:{name}"
        own_limits = [getattr(chat, field) for field in chat.model_fields_set & {*_LIMIT_FIELDS}]
        limit = max((n for n in own_limits if isinstance(n, int) and n > 0), default=None)
        return cls(ModelSettings(spec=spec, reply_limit=limit), chat=chat)

    @cached_property
    def listing(self) -> Listing | None:
        provider = _PRICED_AS.get(self._provider, self._provider)
        return Listing.find(provider, self._model) if self.hosted else None

    async def open(self) -> None:
        await super().open()
        if self._chat is None:
            self._adopt(self._build())

    def _build(self) -> BaseChatModel:
        variable = self.settings.key_variable
        given: dict[str, Any] = {
            "base_url": self._address,
            "api_key": read_key(variable, needed=True) if variable else None,
            "reasoning_effort": self.settings.reasoning_effort,
            "extra_body": self.settings.extra_body,
        }
        given = {name: value for name, value in given.items() if value}
        try:
            from langchain.chat_models import init_chat_model

            chat: BaseChatModel = init_chat_model(
                self._model, model_provider=self._provider, **given
            )
        except Exception as error:
            problem = tidy(str(error))
        else:
            fields = type(chat).model_fields
            taken = {*fields, *(field.alias for field in fields.values())}
            if not (lacking := given.keys() - taken):
                return chat
            problem = f"{type(chat).__name__} has no {', '.join(sorted(lacking))}; remove it"
        raise InputError(f"LangChain cannot make {self.name}: {problem}.")

    def _adopt(self, chat: BaseChatModel) -> None:
        """Work on a copy with no cache and no retries, which are the gateway's."""
        for value in vars(chat).values():
            if isinstance(value, SecretStr):
                remember(value.get_secret_value())
            elif _is_address(value):
                remember_address(value)
        fields = type(chat).model_fields
        update: dict[str, Any] = {"cache": False}
        if "max_retries" in fields:
            update["max_retries"] = 0
        if client := getattr(chat, "root_async_client", None):
            client = client.with_options(max_retries=0)
            update |= {"root_async_client": client, "async_client": client.chat.completions}
        self._chat = chat.model_copy(update=update)
        settable: list[Ability] = ["temperature", "top_logprobs"]
        self.abilities = frozenset({"generate", *(name for name in settable if name in fields)})

    async def generate(self, request: Generate) -> Reply:
        limit = self.reply_limit(request)
        message = await self._invoke(self._configured(request, limit), request)
        about, usage = message.response_metadata, message.usage_metadata
        cache = usage.get("input_token_details", {}) if usage else {}
        reason = next((str(about[name]).lower() for name in _FINISH_FIELDS if name in about), "")
        refused = message.additional_kwargs.get("refusal")
        reply = Reply(
            text=str(message.text),
            finish="refused" if refused else _FINISH.get(reason, "stop"),
            tokens=wire.Logprobs.model_validate(about.get("logprobs") or {}).choices(),
            tokens_in=usage["input_tokens"] if usage else 0,
            tokens_out=usage["output_tokens"] if usage else 0,
            cache_read=cache.get("cache_read", 0),
            cache_written=cache.get("cache_creation", 0),
        )
        reasoned = bool(usage and usage.get("output_token_details", {}).get("reasoning"))
        return self.conclude(request, reply, limit, reasoned=reasoned)

    def _configured(self, request: Generate, limit: int) -> BaseChatModel:
        if self._chat is None:
            raise RuntimeError(f"{self.name} is not open")
        fields = type(self._chat).model_fields
        update: dict[str, Any] = {name: limit for name in _LIMIT_FIELDS if name in fields}
        if request.temperature is not None:
            update["temperature"] = request.temperature
        if request.top_logprobs:
            update |= {"logprobs": True, "top_logprobs": wire.TOP_LOGPROBS}
        # Integrations agree on these as fields, but not as arguments of a call.
        if (key := tuple(update.items())) in self._copies:
            return self._copies[key]
        chat = self._chat.model_copy(update=update)
        payload_for = getattr(chat, "_get_request_payload", None)
        if request.temperature not in (None, 1) and payload_for:
            payload = payload_for("?")
            if "temperature" not in {*payload, *(payload.get("extra_body") or ())}:
                self.lose("temperature", "LangChain would leave it out")
        self._copies[key] = chat
        return chat

    async def _invoke(self, chat: BaseChatModel, request: Generate) -> AIMessage:
        # Environment variables, or a graph that we run inside, would send prompts to LangSmith.
        tracing = self.settings.tracing
        config: RunnableConfig = {} if tracing else {"callbacks": []}
        try:
            with nullcontext() if tracing else tracing_context(enabled=False):
                return await chat.ainvoke(request.prompt.messages, config)
        except Exception as error:
            failure = _failure(error)
        raise failure


def _failure(error: Exception) -> Rejection | TransientError:
    if isinstance(error, exceptions.ModelRefusalError):
        return Rejection(400, "content filter")
    failure = failure_of(error)
    for kind, status in _STATUS.items():
        if isinstance(error, kind) and not isinstance(failure, Rejection):
            return Rejection(status, tidy(str(error)))
    return failure


def _is_address(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("http://", "https://"))
