"""What beliefs over a fixed list of labels have in common."""

import math
from collections.abc import Awaitable, Sequence

import numpy as np

from ringtrue.agents.labeller import Floats
from ringtrue.core.policy import DPolicy, Draw


class ClosedBelief:
    """Drawing and scoring, for any belief that can give `logprobs`."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self.index = {label: i for i, label in enumerate(labels)}

    def logprobs(self, targets: Sequence[int]) -> Awaitable[Floats]:
        """ln σ for targets by labels, with the examples as they are now. NaN is an abstention."""
        raise NotImplementedError

    async def draw(self, targets: Sequence[int], beta: float, seed: int) -> list[Draw]:
        logprobs = await self.logprobs(targets)
        scores = logprobs
        if math.isfinite(beta):
            scores = beta * logprobs + np.random.default_rng(seed).gumbel(size=logprobs.shape)
        chosen = scores.argmax(axis=1)
        chances = np.exp(logprobs[np.arange(len(chosen)), chosen])
        return [
            Draw(None) if math.isnan(chance) else Draw(self.labels[label], chance)
            for label, chance in zip(chosen.tolist(), chances.tolist(), strict=True)
        ]

    def bits(self, answers: DPolicy) -> Awaitable[list[float]]:
        pending, chosen = self.logprobs(list(answers)), [self.index[a] for a in answers.values()]

        async def read() -> list[float]:
            return list((await pending)[np.arange(len(chosen)), chosen] / math.log(2))

        return read()
