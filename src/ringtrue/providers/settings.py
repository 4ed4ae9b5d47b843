"""What a user can say about one model."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, field_validator

from ringtrue.core.model import Price

# Budgets and the log's keys rely on these fields of a request.
_OURS = {"model", "messages", "n", "stream", "temperature", "max_tokens", "max_completion_tokens"}


def _sane(price: Price) -> Price:
    if not all(0 <= dollars < float("inf") for dollars in (price.input, price.output)):
        raise ValueError("a price is US dollars for a million tokens, 0 or more")
    return price


class ModelSettings(BaseModel):
    """An entry under `models` in a --config file."""

    # A key typed into the wrong field must not come back in the error.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    spec: str
    base_url: str | None = Field(default=None, repr=False)
    key_variable: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The name of the environment variable that holds the key."""
    price: Annotated[Price, AfterValidator(_sane)] | None = None
    reply_limit: PositiveInt | None = None
    """Tokens for each reply, hidden reasoning included, in place of what a method asks for."""
    concurrency: PositiveInt | None = None
    window: PositiveInt | None = None
    reasoning_effort: str | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict, repr=False)
    """More fields for each request, sent as they are."""
    tracing: bool = False
    """Let a LangChain model report to LangSmith, if the environment says so too."""

    @field_validator("extra_body")
    @classmethod
    def _leaves_ours(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if ours := sorted(fields.keys() & _OURS):
            raise ValueError(
                f"ringtrue sets {', '.join(ours)} itself; see `reply_limit` for length"
            )
        return fields
