"""A learning system σ(φ, s): a distribution over the behaviors of s, after learning φ."""

from collections.abc import Awaitable, Iterator, Sequence
from typing import Protocol

from ringtrue.core.policy import Behavior, DPolicy, Draw


class Belief(Protocol):
    """σ(φ, ·) for a set of examples φ that can grow and shrink."""

    def learn(self, context: int, behavior: Behavior) -> None:
        """Add an example that φ does not hold yet."""

    def forget(self, context: int) -> None:
        """Remove a context's example, if φ holds one."""

    async def draw(self, targets: Sequence[int], beta: float, seed: int) -> list[Draw]:
        """Draw each target's behavior independently from σ^β. β=∞ takes the likeliest."""

    def bits(self, answers: DPolicy) -> Awaitable[list[float]]:
        """log2 σ(φ, s)(a) for each answer, with φ as it is now, whenever this is awaited."""


class Learner(Protocol):
    def given(self, examples: DPolicy) -> Belief:
        """Start from the prior, which holds any known answers, and learn `examples` in order."""


def each_left_out(belief: Belief, contexts: Sequence[int], policy: DPolicy) -> Iterator[int]:
    """Yield each context while `belief` holds all the others, as `policy` has them by then.

    `belief` starts and ends with none of `contexts`. One half is learned while the other is
    visited, so examples come and go as on a stack, n·log2(n) times in all. A model that caches
    its prefix therefore reads n·log2(n) rows, not n².
    """
    if len(contexts) <= 1:
        yield from contexts
        for context in contexts:
            belief.forget(context)
        return
    first, second = contexts[: len(contexts) // 2], contexts[len(contexts) // 2 :]
    for visited, held in ((first, second), (second, first)):
        for context in held:
            if context in policy:
                belief.learn(context, policy[context])
        yield from each_left_out(belief, visited, policy)
        for context in held:
            belief.forget(context)
