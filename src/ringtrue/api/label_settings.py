"""The options of `label`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, StringConstraints

from ringtrue.api.round_gate import RoundGateSettings
from ringtrue.api.runs import describe
from ringtrue.api.settings import ModelChoice, RunSettings, is_lost, spelled, suggestion, validated
from ringtrue.core.errors import InputError
from ringtrue.methods.catalogue import METHODS
from ringtrue.methods.method import Method
from ringtrue.storage.label_list import read_labels

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-360M"
DEFAULT_EMBEDDER = "local:sentence-transformers/all-MiniLM-L6-v2"
ZERO_SHOT = "zero-shot"
_OF_METHODS = {"rounds", "beta", "keep", "scan"}
_INHERITED = {"question", "labels", "model", "prior", "embedder", "effort", "votes", "seed"}
"""What `from_run` takes from the earlier run, so that its logged calls serve again."""


class LabelSettings(RunSettings, RoundGateSettings):
    model: ModelChoice = DEFAULT_MODEL
    question: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    labels: Annotated[dict[str, str], BeforeValidator(read_labels)]
    known: str | None = None
    from_run: str | None = None
    method: Annotated[str | None, BeforeValidator(spelled)] = None
    learner: Annotated[Literal["bayes", "in-context"], BeforeValidator(spelled)] = "bayes"
    rounds: int | None = None
    beta: float | None = None
    keep: float | None = None
    scan: str | None = None
    effort: Annotated[int, Field(ge=1, le=3)] = 2
    examples: PositiveInt = 32
    votes: Annotated[int, Field(ge=1, le=100)] = 3
    prior: ModelChoice = None
    embedder: ModelChoice = DEFAULT_EMBEDDER

    @property
    def method_name(self) -> str:
        return self.method or ("mean-field" if self.learner == "bayes" else "bootstrap")

    def chosen_method(self) -> Method | None:
        """None for zero-shot, which refines nothing."""
        name, names = self.method_name, [*METHODS, ZERO_SHOT]
        given = self.model_dump(include=_OF_METHODS, exclude_none=True)
        if name not in names:
            raise InputError(f"--method is one of {', '.join(names)}.{suggestion(name, names)}")
        if name == ZERO_SHOT:
            if unused := [*given, *(["prior"] if self.prior else [])]:
                raise InputError(f"--{unused[0]} is not an option of --method {name}.")
            return None
        if self.learner not in METHODS[name].learners:
            fitting = [other for other, kind in METHODS.items() if self.learner in kind.learners]
            raise InputError(
                f"--method {name} cannot use --learner {self.learner}. "
                f"These can: {', '.join(fitting)}."
            )
        return validated(METHODS[name], given, f"--method {name}")


def continuing(options: dict[str, Any]) -> LabelSettings:
    """The settings for labelling new rows with what the run `from_run` learned."""
    earlier = describe(options["from_run"], db=options.get("db"))
    if (earlier.verb, earlier.status) != ("label", "done"):
        raise InputError(
            f"--from-run needs a finished `label` run, and {earlier.run} is a `{earlier.verb}` "
            f"run whose status is {earlier.status}."
        )
    kept = {name: earlier.settings[name] for name in (*_INHERITED, "base_url", "models")}
    for name in kept:
        if is_lost(name, kept[name]) and name not in options:
            raise InputError(f"The log keeps no keys or Python objects. Give {name} again.")
    if not options.keys() & {"method", "learner"}:
        kept |= {name: earlier.settings[name] for name in ("method", "learner", *_OF_METHODS)}
    settings = validated(LabelSettings, kept | options | {"from_run": earlier.run}, "label")
    for name in sorted(_INHERITED):
        if settings.stored()[name] != earlier.settings[name]:
            raise InputError(f"--from-run uses the {name} of run {earlier.run}. Leave it out.")
    return settings
