"""From what a user names, such as `openai:NAME`, to a model."""

import difflib
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from types import MappingProxyType
from typing import TYPE_CHECKING

from ringtrue.core.errors import InputError
from ringtrue.core.model import Model
from ringtrue.providers.secrets import redact
from ringtrue.providers.settings import ModelSettings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

__all__ = ["SOURCES", "ModelSettings", "resolve"]

_SERVERS = ("vllm", "sglang", "llamacpp", "ollama", "openrouter")
SOURCES = ("local", "openai", "anthropic", *_SERVERS, "langchain")


def resolve(
    model: "str | Model | BaseChatModel",
    *,
    base_url: str | None = None,
    named: Mapping[str, ModelSettings] = MappingProxyType({}),
    embedding: bool = False,
) -> Model:
    """The model for a spec, a name in `named` or an object. Nothing is loaded or contacted.

    `base_url` serves a remote model to which `named` gives no address. The source's key goes
    there, so do not pass one service's address for another's model.
    """
    if not isinstance(model, str):
        return _from_object(model)
    settings = named.get(model.strip()) or ModelSettings(spec=model)
    source, _, name = (part.strip() for part in settings.spec.partition(":"))
    source = source.lower()
    if source not in SOURCES or not name:
        raise InputError(_unknown(settings.spec, source, named))
    if source == "local":
        return _local(name, settings, embedding)
    settings = settings.model_copy(update={"spec": f"{source}:{name}"})
    if settings.tracing and source != "langchain":
        raise InputError(f"`tracing` is for LangChain models. Remove it from {settings.spec}.")
    if embedding and source in ("anthropic", "langchain"):
        raise InputError(
            f"{settings.spec} cannot embed text. Use a local:, openai: or server embedding model."
        )
    if source == "anthropic":
        from ringtrue.providers.anthropic import AnthropicModel

        return AnthropicModel(settings, base_url)
    if source == "langchain":
        if not find_spec("langchain"):
            raise InputError(f"{settings.spec} needs LangChain: pip install langchain.")
        from ringtrue.providers.langchain import LangChainModel

        return LangChainModel(settings, base_url)
    from ringtrue.providers.openai import OpenAIEmbedder, OpenAIModel

    return (OpenAIEmbedder if embedding else OpenAIModel)(settings, base_url)


def _from_object(model: object) -> Model:
    if isinstance(model, Model):
        if model.name == Model.name:
            # Calls are logged by name, so two nameless classes must not share one.
            model.name = f"custom:{type(model).__qualname__}"
        return model
    chat_models = sys.modules.get("langchain_core.language_models.chat_models")
    if chat_models and isinstance(model, chat_models.BaseChatModel):
        from ringtrue.providers.langchain import LangChainModel

        return LangChainModel.around(model)
    raise InputError(
        "A model is a spec such as 'openai:NAME', an instance of ringtrue's Model or a LangChain "
        f"chat model, not a {type(model).__name__}."
    )


def _local(name: str, settings: ModelSettings, embedding: bool) -> Model:
    if unusable := sorted(settings.model_dump(exclude_defaults=True).keys() - {"spec", "price"}):
        raise InputError(f"{settings.spec} runs in this process. Remove {', '.join(unusable)}.")
    model: Model
    if embedding:
        from ringtrue.providers.local.embedder import LocalEmbedder

        model = LocalEmbedder(name)
    else:
        from ringtrue.providers.local.model import LocalModel

        model = LocalModel(name)
    model.price = settings.price or model.price
    return model


def _unknown(spec: str, source: str, named: Mapping[str, ModelSettings]) -> str:
    if source in SOURCES:
        return f"The model '{source}:' lacks a name. Write {source}:NAME."
    message = f"Unknown model {redact(spec)!r}."
    if close := difflib.get_close_matches(source, [*SOURCES, *named], n=1):
        message += f" Did you mean {close[0]}{':' if close[0] in SOURCES else ''}?"
    message += f" Write SOURCE:NAME, where SOURCE is one of {', '.join(SOURCES)}"
    return message + (f", or a name from --config: {', '.join(named)}." if named else ".")
