"""The options of `solve`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from ringtrue.agents.answers import AnswerKind
from ringtrue.api.settings import ModelChoice, RunSettings, spelled

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
VOTES = 5


class SolveSettings(RunSettings):
    model: ModelChoice = DEFAULT_MODEL
    answer: Annotated[AnswerKind | None, BeforeValidator(spelled)] = None
    method: Annotated[Literal["zero-shot", "vote"] | None, BeforeValidator(spelled)] = None
    votes: Annotated[int, Field(ge=1, le=100)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    reply_limit: PositiveInt | None = None

    @property
    def method_name(self) -> str:
        return self.method or ("vote" if self.votes else "zero-shot")

    @property
    def samples(self) -> int:
        """How many replies each question gets."""
        return (self.votes or VOTES) if self.method_name == "vote" else 1

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.votes and self.method == "zero-shot":
            raise ValueError("--votes is an option of --method vote, not of zero-shot")
        if self.samples > 1 and self.temperature == 0:
            raise ValueError("at --temperature 0 every vote is the same. Raise it, or leave it out")
        return self
