"""The parts of an OpenAI-style reply that we read. One that does not fit is malformed."""

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from ringtrue.core.calls import Reply, TokenChoice

TOP_LOGPROBS = 20
_ABSENT = -9999.0


class Candidate(BaseModel):
    token: str
    logprob: float | None = None


class Position(Candidate):
    top_logprobs: list[Candidate] | None = None

    def choice(self) -> TokenChoice:
        top: dict[str, float] = {}
        for candidate in self.top_logprobs or ():
            token, logprob = candidate.token, candidate.logprob
            if logprob is not None and logprob > _ABSENT:
                # Different tokens can decode to one string.
                top[token] = float(np.logaddexp(top[token], logprob)) if token in top else logprob
        return TokenChoice(self.token, top)


class Logprobs(BaseModel):
    content: list[Position] | None = None
    token_logprobs: list[float | None] | None = None

    def choices(self) -> tuple[TokenChoice, ...]:
        return tuple(position.choice() for position in self.content or ())


class Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None


class Metered(BaseModel):
    usage: Usage | None = None

    def metered(self) -> Reply:
        """A reply with only its token counts."""
        usage = self.usage or Usage()
        cache = usage.prompt_tokens_details or Details()
        return Reply(
            tokens_in=usage.prompt_tokens or 0,
            tokens_out=usage.completion_tokens or 0,
            cache_read=cache.cached_tokens or 0,
            cache_written=cache.cache_write_tokens or 0,
        )


class Said(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class ChatChoice(BaseModel):
    message: Said
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class Chat(Metered):
    choices: list[ChatChoice] = Field(min_length=1)

    @property
    def reasoned(self) -> bool:
        said = self.choices[0].message
        details = self.usage and self.usage.completion_tokens_details
        return bool(
            said.reasoning or said.reasoning_content or (details and details.reasoning_tokens)
        )


class Echo(BaseModel):
    index: int
    logprobs: Logprobs | None = None


class Echoes(Metered):
    choices: list[Echo] = Field(min_length=1)


class Embedding(BaseModel):
    embedding: list[float] = Field(min_length=1)


class Embeddings(Metered):
    data: list[Embedding] = Field(min_length=1)


class Tokens(BaseModel):
    tokens: list[int]


class Loaded(BaseModel):
    n_ctx: int | None = None


class Served(BaseModel):
    id: str = ""
    max_model_len: int | None = None
    meta: Loaded | None = None
    owned_by: str | None = None
    status: object = None


class Catalogue(BaseModel):
    data: list[Served] | None = None

    @property
    def is_transformers_serve(self) -> bool:
        """Only it and llama.cpp's router say whether each model is loaded."""
        return any(
            isinstance(model.status, dict)
            and model.status.get("value") in ("loaded", "unloaded")
            and model.owned_by != "llamacpp"
            for model in self.data or ()
        )

    def window(self, name: str) -> int | None:
        served = self.data or []
        for model in served:
            # llama.cpp serves its one model under any name.
            if model.id == name or len(served) == 1:
                return model.max_model_len or (model.meta.n_ctx if model.meta else None)
        return None
