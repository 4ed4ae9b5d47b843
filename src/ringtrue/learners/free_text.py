"""In-context learning of free text: the examples are earlier exchanges in the conversation."""

import math
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass

from ringtrue.agents.window import fits
from ringtrue.core.caller import Caller
from ringtrue.core.calls import Generate, Prompt, Score
from ringtrue.core.errors import InputError
from ringtrue.core.model import Model
from ringtrue.core.policy import Behavior, DPolicy, Draw
from ringtrue.core.randomness import seed_for


@dataclass(frozen=True)
class FreeTextLearner:
    """Shows the earliest examples that fit the window. The log holds each prompt."""

    call: Caller
    model: Model
    texts: Sequence[str]
    system: str = ""
    max_tokens: int = 256
    purpose: str = "in context"

    def given(self, examples: DPolicy) -> "FreeTextBelief":
        return FreeTextBelief(self, dict(examples))

    def prompt(self, examples: DPolicy, target: int) -> Prompt:
        history = tuple((self.texts[context], text) for context, text in examples.items())
        while True:
            prompt = Prompt(self.texts[target], self.system, history)
            if not history or fits(self.model, prompt, self.max_tokens):
                return prompt
            history = history[:-1]


@dataclass(frozen=True)
class FreeTextBelief:
    learner: FreeTextLearner
    examples: dict[int, Behavior]

    def learn(self, context: int, behavior: Behavior) -> None:
        self.examples[context] = behavior

    def forget(self, context: int) -> None:
        self.examples.pop(context, None)

    async def draw(self, targets: Sequence[int], beta: float, seed: int) -> list[Draw]:
        """At the model's own temperature, which is σ. A reply that was cut off is kept as it is."""
        if beta != 1:
            raise InputError("Free text is drawn at β=1: a token temperature is not σ^β.")
        learner = self.learner
        requests = [
            Generate(learner.prompt(self.examples, t), learner.max_tokens, draw=seed_for(seed, t))
            for t in targets
        ]
        replies = await learner.call(learner.model, requests, learner.purpose)
        return [Draw(r.text or None if r.finish in ("stop", "cut off") else None) for r in replies]

    def bits(self, answers: DPolicy) -> Awaitable[list[float]]:
        """Of the reply starting with each answer. −∞ for one that does not fit the window."""
        learner = self.learner
        requests = [Score(learner.prompt(self.examples, c), (a,)) for c, a in answers.items()]

        async def read() -> list[float]:
            replies = await learner.call(learner.model, requests, learner.purpose)
            return [r.logprobs[0] / math.log(2) if r.logprobs else -math.inf for r in replies]

        return read()
